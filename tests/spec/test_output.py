import pytest

import snugfit as sf
from snugfit.spec.output import written_atomically


def test_a_file_is_replaced_through_its_link_and_keeps_its_permissions(tmp_path):
    real, link = tmp_path / "real.gif", tmp_path / "link.gif"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    with written_atomically(link) as temporary:
        temporary.write_text("new")
        assert (real.read_text(), temporary.suffix) == ("old", ".gif")
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert link.is_symlink()


def test_an_interruption_leaves_only_the_old_file(tmp_path):
    def interrupted():
        with written_atomically(tmp_path / "out") as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "message"), [("no/out", "does not exist"), ("", "a folder")])
def test_a_path_that_cannot_be_written_is_refused(name, message, tmp_path):
    with pytest.raises(sf.SnugfitError, match=message), written_atomically(tmp_path / name):
        pass
