const byId = (id) => document.getElementById(id);

for (const event of ["input", "change"]) {
  byId("slider")?.addEventListener(event, ({ target }) => {
    const frame = `[data-frame="${target.value}"]`;
    byId("shown").textContent = `[data-frame]:not(${frame}) { display: none; visibility: hidden; }`;
    target.setAttribute("aria-valuetext", document.querySelector(`output ${frame}`).dataset.text);
  });
}

byId("copy")?.addEventListener("click", async () => {
  const source = byId("source");
  try {
    await navigator.clipboard.writeText(source.value);
    byId("copied").textContent = "Copied.";
  } catch {
    // A page that was not served securely has no clipboard, so the reader copies by hand.
    source.hidden = false;
    source.select();
    byId("copied").textContent = "The text is selected below, ready to copy.";
  }
});

// A reader cannot open a folded part on paper, so open them all before printing.
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
