for (const source of document.querySelectorAll("[data-copy]")) {
  const button = document.createElement("button");
  button.className = "copy";
  button.textContent = source.dataset.copy;
  button.setAttribute("aria-live", "polite");
  source.before(button);
  button.addEventListener("click", async () => {
    for (const part of source.querySelectorAll("[data-whole]")) part.textContent = part.dataset.whole;
    // Selected first, so that a browser which keeps its clipboard from pages leaves one key to press.
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.innerText.trim());
      button.textContent = "Copied";
    } catch {
      button.textContent = "Press Ctrl+C";
    }
  });
  button.addEventListener("blur", () => (button.textContent = source.dataset.copy));
}
