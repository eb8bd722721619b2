// Local times, countdowns, and behaviours enabled by data- attributes.

const localTimeFormat = new Intl.DateTimeFormat(undefined, {
  day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short",
});

function formatCountdown(seconds) {
  const [days, hours, minutes] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  if (days) return `in ${days} d ${hours} h`;
  return hours ? `in ${hours} h ${minutes} min` : `in ${minutes} min ${Math.floor(seconds % 60)} s`;
}

// The server's clock decides deadlines, so countdowns follow it and not the visitor's.
const clockOffset = Date.now() - Date.parse(document.body.dataset.now);

function updateCountdowns() {
  for (const element of document.querySelectorAll("[data-until]")) {
    const seconds = (Date.parse(element.dataset.until) - Date.now() + clockOffset) / 1000;
    const text = seconds > 0 ? formatCountdown(seconds) : "now past";
    if (element.textContent !== text) element.textContent = text;
  }
}

function localizeTimes() {
  for (const element of document.querySelectorAll("time[datetime]:not([title])")) {
    element.title = element.textContent;
    element.textContent = localTimeFormat.format(new Date(element.dateTime));
  }
  updateCountdowns();
}

localizeTimes();
setInterval(updateCountdowns, 1000);
document.addEventListener("htmx:afterSwap", localizeTimes);
for (const activeLink of document.querySelectorAll(":is(.tabs, .sidebar) [aria-current=page]")) {
  activeLink.parentElement.scrollLeft = activeLink.offsetLeft - innerWidth / 3;
}

// A rejected form may be below the fold.
document.querySelector("form :is([aria-invalid=true], .notice.error)")?.scrollIntoView({ block: "center" });

// An htmx swap replaces the whole element, so restore its keyboard focus and its table's scroll position.
document.addEventListener("htmx:beforeSwap", ({ detail: { target, shouldSwap } }) => {
  if (!shouldSwap || !target.id) return;
  const listFocusable = (container) => [...container.querySelectorAll("a, button, summary, [tabindex]")];
  const getFocusKey = (element) => element.getAttribute("href") ?? element.ariaLabel ?? element.textContent;
  const focused = listFocusable(target).find((element) => element === document.activeElement);
  const scrollLeft = target.querySelector(".table")?.scrollLeft;
  queueMicrotask(() => {
    const container = document.getElementById(target.id);
    if (!container) return;
    if (focused) listFocusable(container).find((element) => getFocusKey(element) === getFocusKey(focused))?.focus({ preventScroll: true });
    if (scrollLeft) container.querySelector(".table")?.scrollTo({ left: scrollLeft });
  });
});

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-back]")) history.back();
  if (target.matches("[data-copy]")) {
    const field = document.getElementById(target.dataset.copy);
    field.select();
    if (navigator.clipboard) await navigator.clipboard.writeText(field.value);
    else document.execCommand("copy"); // navigator.clipboard requires HTTPS
    target.textContent = "Copied";
  }
});

// Prevent a double click from submitting a form twice.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("form[method=post] button:not([type=button])")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A `data-filter` input hides the `data-search` elements beside it that contain the query neither as text nor as code.
document.addEventListener("input", ({ target }) => {
  if (!target.matches("[data-filter]")) return;
  const query = target.value.trim().toLowerCase();
  for (const row of target.parentElement.querySelectorAll("[data-search]")) {
    row.hidden = !`${row.dataset.search} ${row.textContent}`.toLowerCase().includes(query);
  }
});
