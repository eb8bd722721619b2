// The set-up pages: drag and drop, the Anywhere on Earth preset, and the metrics and options of a task type.

const zones = [...document.querySelectorAll(".drop-zone")];
// If the page has only one drop zone, a drop anywhere on the page goes to it.
const findDropZone = (target) => target.closest?.(".drop-zone") ?? (zones.length === 1 ? zones[0] : null);
const highlightZone = (zone) => zones.forEach((other) => other.classList.toggle("drag-over", other === zone));

// Lists the files under a dropped entry as [path, file] pairs.
async function listEntryFiles(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))]];
  const reader = entry.createReader();
  const children = [];
  // Each call returns at most 100 entries.
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) children.push(...batch);
  return (await Promise.all(children.map(listEntryFiles))).flat();
}

function handleFiles(input, paths = [...input.files].map((file) => file.webkitRelativePath || file.name)) {
  const { form, files } = input;
  const maxBytes = Number(form.dataset.maxBytes);
  form.querySelector(".drop-zone + .error")?.remove();
  let errorMessage = "";
  if (files.length > 1 && !input.multiple) errorMessage = "Drop one file.";
  if ([...files].reduce((sum, file) => sum + file.size, 0) > maxBytes) errorMessage = `That is more than ${maxBytes / 2 ** 20} MB. Try it zipped.`;
  if (files.length > Number(form.dataset.maxFiles)) errorMessage = `That is more than ${form.dataset.maxFiles} files. Zip them.`;
  if (form.elements.paths) form.elements.paths.value = paths.join("\n");
  input.webkitdirectory = false;
  if (errorMessage) {
    input.value = "";
    input.closest(".drop-zone").after(Object.assign(document.createElement("p"), { className: "notice error", role: "alert", textContent: errorMessage }));
  } else if (files.length && "sendOnDrop" in form.dataset) {
    form.ariaBusy = "true";
    form.requestSubmit();
  }
}

if (zones.length) {
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    highlightZone(findDropZone(event.target));
  });
  document.addEventListener("dragleave", () => highlightZone(null));
  document.addEventListener("drop", async (event) => {
    event.preventDefault();
    highlightZone(null);
    const input = findDropZone(event.target)?.querySelector("input");
    if (!input) return;
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
    if (!(input.form.elements.paths && entries.some((entry) => entry?.isDirectory))) {
      input.files = event.dataTransfer.files;
      return handleFiles(input);
    }
    const pairs = (await Promise.all(entries.map(listEntryFiles))).flat();
    const transfer = new DataTransfer();
    for (const [, file] of pairs) transfer.items.add(file);
    input.files = transfer.files;
    handleFiles(input, pairs.map(([path]) => path));
  });
  for (const zone of zones) zone.addEventListener("change", ({ target }) => handleFiles(target));
  addEventListener("pageshow", () => zones.forEach((zone) => zone.closest("form").removeAttribute("aria-busy")));
}

document.querySelector("[data-choose-directory]")?.addEventListener("click", ({ target }) => {
  const input = target.form.elements.file;
  input.webkitdirectory = true;
  input.addEventListener("cancel", () => (input.webkitdirectory = false), { once: true });
  input.click();
});

document.querySelector("[data-anywhere-on-earth]")?.addEventListener("click", ({ target }) => {
  const { closes_day: day, closes_time: time, closes_zone: zone } = target.form.elements;
  [time.value, zone.value] = ["23:59", "Etc/GMT+12"];
  day.focus();
});

const taskTypesScript = document.getElementById("task-types");
if (taskTypesScript) {
  const taskTypes = JSON.parse(taskTypesScript.textContent);
  const form = taskTypesScript.closest("form");
  const { type, metrics, primary } = form.elements;
  const getTaskType = () => taskTypes[type?.value ?? Object.keys(taskTypes)[0]];
  const listSelectedKeys = () => {
    const keys = metrics.value.split(",").map((key) => key.trim()).filter(Boolean);
    return keys.length ? keys : getTaskType().defaults;
  };
  const createKeyButton = ([key, title]) => {
    const keys = listSelectedKeys();
    const button = Object.assign(document.createElement("button"), { type: "button", className: "secondary small", textContent: title, title: key, ariaPressed: keys.includes(key) });
    button.addEventListener("click", () => {
      metrics.value = (keys.includes(key) ? keys.filter((other) => other !== key) : [...keys, key]).join(", ");
      syncFields();
      form.querySelector(`#metric-keys [title="${key}"]`).focus();
    });
    return button;
  };
  const syncFields = () => {
    const { titles, defaults, hint, options, hasLabels } = getTaskType();
    metrics.placeholder = defaults.join(", ");
    document.getElementById("metric-keys").replaceChildren(...Object.entries(titles).map(createKeyButton), hint);
    primary?.replaceChildren(...listSelectedKeys().map((key) => new Option(titles[key] ?? key, key, false, key === primary.value)));
    for (const group of form.querySelectorAll("[data-option]")) group.hidden = !options.includes(group.dataset.option);
    for (const group of form.querySelectorAll("[data-needs-labels]")) group.hidden = !hasLabels;
  };
  type?.addEventListener("change", () => {
    metrics.value = "";
    syncFields();
  });
  metrics.addEventListener("input", syncFields);
  syncFields();
}
