"""Write an animation as a GIF. The charts are drawn once, and then only each frame's layers."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.layout_engine import TightLayoutEngine
from PIL import Image

from snugfit.pictures.drawing.axes import AS_TYPED, LARGE, NORMAL
from snugfit.pictures.drawing.figures import (
    NotebookFigure,
    axes_grid,
    draw_chart,
    plain_settings,
    write_heading,
)
from snugfit.pictures.drawing.layers import draw_layer
from snugfit.pictures.scenes.records import Animation
from snugfit.spec import progress

DPI = 100
# In inches: each chart, and the caption above them.
WIDTH, HEIGHT, CAPTION = 4.8, 3.9, 0.65
# In milliseconds: the whole GIF, the limits on one frame, and the pause on the chosen and last.
RUNNING_TIME, SHORTEST, LONGEST, PAUSE = 8_000, 60, 700, 1_500


def _frame_images(animation: Animation) -> Iterator[Image.Image]:
    count = len(animation.charts)
    across, down = (2, 2) if count == 4 else (count, 1)
    height = HEIGHT * down * (1 if down == 1 else 0.8) + CAPTION
    figure = NotebookFigure(figsize=(WIDTH * (across if across < 3 else 2.5), height), dpi=DPI)
    axes = axes_grid(figure, count, across)
    for ax, chart in zip(axes, animation.charts, strict=True):
        draw_chart(ax, chart)
        write_heading(ax, "", "")
        ax.set_autoscale_on(False)
    TightLayoutEngine(w_pad=2.5, rect=(0, 0, 1, 1 - CAPTION / height)).execute(figure)
    canvas = figure.canvas
    assert isinstance(canvas, FigureCanvasAgg)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    top, left = 1 - 0.32 / height, 0.02
    name = figure.text(left, top, "", fontsize=LARGE + 2, fontweight="bold", **AS_TYPED)
    detail = figure.text(left, 1 - 0.56 / height, "", fontsize=NORMAL, alpha=0.7, **AS_TYPED)
    # The count makes every frame differ from the last. Pillow would merge two that did not.
    counter = figure.text(1 - left, top, "", fontsize=NORMAL, alpha=0.7, ha="right")
    for at, frame in enumerate(animation.frames):
        progress.report("Drawing frames", at + 1, len(animation.frames))
        canvas.restore_region(background)
        for ax, layers in zip(axes, frame.layers, strict=True):
            for artist in [drawn for layer in layers for drawn in draw_layer(ax, layer)]:
                ax.draw_artist(artist)
                artist.remove()
        heading = f"{frame.name}: {frame.verdict}" if frame.verdict else frame.name
        words = (heading, frame.detail, f"{at + 1} of {len(animation.frames)}")
        for text, content in zip((name, detail, counter), words, strict=True):
            text.set_text(content)
            figure.draw_artist(text)
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def write_gif(animation: Animation, path: Path) -> None:
    count = len(animation.frames)
    durations = [int(np.clip(RUNNING_TIME // count, SHORTEST, LONGEST))] * count
    durations[animation.chosen] = durations[-1] = PAUSE
    with plain_settings():
        first, *rest = (
            still.quantize(method=Image.Quantize.FASTOCTREE) for still in _frame_images(animation)
        )
    first.save(
        path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False
    )
