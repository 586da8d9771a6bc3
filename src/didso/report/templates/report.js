// Filters and searches the listed runs and verdicts. Without it, all of them show.
const form = document.getElementById("filters");
const sections = [...document.querySelectorAll("section[data-noun]")];
const PAGE = 20;
const shown = new Map(sections.map((section) => [section, PAGE]));
const texts = new Map();

function matches(entry, wanted, words) {
  if (wanted.outcome && entry.dataset.outcome !== wanted.outcome) return false;
  if (wanted.actor && entry.dataset.actor !== wanted.actor) return false;
  if (wanted.tool && !entry.dataset.tools.split("\n").includes(wanted.tool)) return false;
  if (words.length && !texts.has(entry)) texts.set(entry, entry.textContent.toLowerCase());
  return words.every((word) => texts.get(entry).includes(word));
}

function update() {
  const wanted = Object.fromEntries(new FormData(form));
  const words = wanted.words.toLowerCase().split(/\s+/).filter(Boolean);
  const counts = sections.map((section) => {
    const entries = section.querySelectorAll(".entry");
    let found = 0;
    for (const entry of entries) {
      entry.hidden = !matches(entry, wanted, words) || ++found > shown.get(section);
    }
    section.hidden = !found;
    section.querySelector(".more").hidden = found <= shown.get(section);
    return `${found} of ${entries.length} listed ${section.dataset.noun}s`;
  });
  document.getElementById("shown").textContent = `${counts.join(" and ")} match.`;
}

function reveal() {
  const run = /^#run-\d+$/.test(location.hash) && document.querySelector(location.hash);
  if (!run) return;
  run.hidden = run.parentElement.hidden = false;
  run.open = true;
  run.querySelector("summary").focus();
}

if (sections.length) {
  form.hidden = false;
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => setTimeout(update));
  for (const section of sections) {
    section.querySelector(".more").addEventListener("click", () => {
      const before = section.querySelectorAll(".entry:not([hidden])").length;
      shown.set(section, shown.get(section) + 5 * PAGE);
      update();
      const next = section.querySelectorAll(".entry:not([hidden])")[before];
      if (next && !next.querySelector("summary")) next.tabIndex = -1;
      (next?.querySelector("summary") ?? next)?.focus();
    });
  }
  for (const link of document.querySelectorAll("a[data-field]")) {
    link.addEventListener("click", () => {
      form.reset();
      form.elements[link.dataset.field].value = link.dataset.value;
    });
  }
  addEventListener("hashchange", reveal);
  update();
  reveal();
}
