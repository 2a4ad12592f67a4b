// Runs once for each panel. Controls in our HTML name their action in data-send.
const send = control => {
  element.dataset.focus = `[data-send="${control.dataset.send}"]` +
    (control.dataset.item ? `[data-item="${control.dataset.item}"]` : `[value="${control.value}"]`);
  trigger("click", { action: control.dataset.send, value: control.value, item: control.dataset.item });
};

element.addEventListener("click", event => {
  const control = event.target.closest("button[data-send]") ?? event.target.closest("td")?.parentNode.querySelector("[data-send]");
  if (control) send(control);
  if (control?.dataset.send === "select") element.scrollIntoView({ behavior: "smooth" });
  if (event.target.closest("[data-print]")) {
    const copy = element.querySelector(".slip").cloneNode(true);
    copy.id = "printed";
    copy.style.setProperty("--rows", Math.ceil(copy.querySelectorAll("section").length / 2) ** 1.5);
    document.querySelector("#printed")?.remove();
    document.body.append(copy);
    addEventListener("afterprint", () => copy.remove(), { once: true });
    Promise.all([...copy.querySelectorAll("img")].map(image => image.decode())).then(() => print());
  }
});
element.addEventListener("change", event => event.target.matches("select[data-send]") && send(event.target));
element.addEventListener("input", event => {
  if (event.target.matches("[data-opacity]")) element.style.setProperty("--opacity", event.target.value);
});

// A redrawn panel keeps the keyboard where it was, and starts at full opacity like its slider.
new MutationObserver(() => {
  element.style.removeProperty("--opacity");
  if (element.dataset.focus && document.activeElement === document.body) element.querySelector(element.dataset.focus)?.focus();
}).observe(element, { childList: true, subtree: true });

// For the whole page, so only once.
if (element.closest("#result")) {
  // Any key opens a Gradio dropdown, even the Tab that leaves it.
  document.addEventListener("keydown", event => event.key === "Tab" && event.target.matches("input[aria-controls]") && event.stopPropagation(), true);

  // The last person's result goes the moment a new file is offered, even if that upload then fails.
  const forget = event => event.target.closest?.("#upload") && element.querySelector(".slip")?.classList.add("stale");
  for (const name of ["drop", "change"]) document.addEventListener(name, forget, true);
}
