// Gives each block of commands a button that copies it.
function addCopyButton(block) {
  const commands = block.querySelector("pre");
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(commands.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(commands);
      button.textContent = "Selected: copy it now";
    }
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  block.prepend(button);
}

document.querySelectorAll(".commands").forEach(addCopyButton);
