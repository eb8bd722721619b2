// The upload form: page-wide drag and drop, the progress bar, and client-side and network errors.

// Browsers refuse to read a chosen file once it has changed on disk.
const isReadable = async (file) => !file || file.slice(0, 1).arrayBuffer().then(() => true, () => false);

const form = document.getElementById("upload");
if (form) {
  const input = form.elements.file;
  const progress = form.querySelector("progress");
  const getFeedback = () => document.getElementById("feedback");
  const showError = (text) =>
    getFeedback().replaceChildren(Object.assign(document.createElement("p"), { className: "notice error", role: "alert", textContent: text }));

  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    form.classList.add("dragging");
  });
  document.addEventListener("dragleave", () => form.classList.remove("dragging"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    form.classList.remove("dragging");
    if (event.dataTransfer.files.length !== 1) return showError("Drop one file. To send several, zip them.");
    input.files = event.dataTransfer.files;
    getFeedback().replaceChildren();
    document.getElementById("send").focus();
  });
  form.addEventListener("change", ({ target }) => {
    if (target === input || target.name === "phase" || target.name === "language") getFeedback().replaceChildren();
  });

  form.addEventListener("htmx:confirm", (event) => {
    if (event.target !== form) return;
    const maxBytes = Number(form.dataset.maxBytes);
    const checkboxes = form.querySelectorAll("[name=confirmed]");
    if (input.files[0]?.size > maxBytes) {
      event.preventDefault();
      showError(`The file is larger than ${maxBytes / 2 ** 20} MB. Try it zipped.`);
    } else if (checkboxes.length && ![...checkboxes].some((checkbox) => checkbox.checked)) {
      event.preventDefault();
      showError("Nothing was uploaded, since no subtask was ticked.");
    }
  });
  form.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
    if (target !== form) return;
    progress.hidden = false;
    progress.value = detail.total ? detail.loaded / detail.total : 1;
  });
  form.addEventListener("htmx:afterRequest", async ({ target, detail }) => {
    if (target !== form) return;
    progress.hidden = true;
    if (!detail.successful && !detail.xhr.status && !(await isReadable(input.files[0]))) {
      const { name } = input.files[0];
      input.value = "";
      showError(`${name} has changed or moved since you chose it, so it was not sent. Choose it again.`);
    } else if (!detail.successful) {
      const errorMessage = new DOMParser().parseFromString(detail.xhr.responseText, "text/html").getElementById("error-message");
      showError(errorMessage?.textContent ?? "The connection failed. Try again: a file that did arrive is not counted twice.");
    } else if (!getFeedback().childElementCount) {
      input.value = "";
      document.getElementById("history").scrollIntoView({ behavior: "smooth", block: "nearest" });
    }
  });
}
