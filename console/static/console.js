// Adds the page key to requests (see signin.py), and live updates, local times and shortcuts to pages.

const POLL_MS = 1500;
const END_PIXELS = 80;
const times = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" });
const served = new WeakMap(); // each live item as the server sent it

// Local storage belongs to one port, unlike the cookie, so other servers on this host never see the key.
function pageKey() {
  if (!localStorage.getItem("page-key")) localStorage.setItem("page-key", crypto.getRandomValues(new Uint32Array(8)).join("-"));
  return localStorage.getItem("page-key");
}

document.addEventListener("formdata", (event) => {
  if (event.target.method === "post") event.formData.set("page_key", pageKey());
});

function localiseTimes() {
  for (const time of document.querySelectorAll("time")) time.textContent = times.format(new Date(time.dateTime));
}

// Items that have not changed keep their nodes, and with them the focus, the selection and open folds.
function merge(region, fresh) {
  const focused = region.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const known = new Map([...region.children].map((item) => [served.get(item), item]));
  const items = [...fresh.children].map((item) => {
    served.set(item, item.outerHTML);
    return known.get(item.outerHTML) ?? item;
  });
  for (const item of [...region.children]) if (!items.includes(item)) item.remove();
  items.forEach((item, index) => region.children[index] === item || region.insertBefore(item, region.children[index]));
  if (focused && !region.contains(document.activeElement)) region.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus();
  region.dataset.live = fresh.dataset.live;
  localiseTimes();
}

async function follow(region) {
  for (const item of region.children) served.set(item, item.outerHTML);
  const state = document.querySelector("#live-state");
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    const headers = { "x-confer-seen": region.dataset.live, "x-confer-page-key": pageKey() };
    const response = await fetch(location.href, { headers }).catch(() => null);
    state.textContent = response?.ok ? "Live" : "Reconnecting";
    state.classList.toggle("stalled", !response?.ok);
    if (response?.redirected) return location.replace(response.url);
    if ([401, 404].includes(response?.status)) return location.reload();
    if (response?.status !== 200) continue;
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[data-live]");
    if (!fresh) return location.reload();
    const wasAtEnd = innerHeight + scrollY >= document.documentElement.scrollHeight - END_PIXELS;
    merge(region, fresh);
    if (wasAtEnd) showEnd(region);
  }
}

// Shows the newest message: with the end of the page if it fits there, and else from its start.
function showEnd(region) {
  const last = [...region.querySelectorAll("article")].at(-1);
  if (!last || !("followsEnd" in region.dataset)) return;
  scrollTo(0, document.documentElement.scrollHeight);
  if (last.getBoundingClientRect().top < 0) last.scrollIntoView();
}

const region = document.querySelector("[data-live]");
if (region) follow(region);
localiseTimes();
if (region && !location.hash) showEnd(region);

// The form for a new run shows only the fields that its task takes, and its buttons add models to the panel.
const task = document.querySelector("select[name=task]");
if (task) {
  const models = task.form.elements.models;
  const chosen = () => models.value.split(",").map((name) => name.trim()).filter(Boolean);
  const offers = [...document.querySelectorAll("[data-model]")];
  const update = () => {
    const taken = task.selectedOptions[0].dataset.fields.split(" ");
    for (const field of document.querySelectorAll("[data-field]")) field.hidden = !taken.includes(field.dataset.field);
    for (const offer of offers) offer.ariaPressed = chosen().includes(offer.dataset.model);
  };
  for (const offer of offers) {
    offer.addEventListener("click", () => {
      const name = offer.dataset.model;
      models.value = (chosen().includes(name) ? chosen().filter((other) => other !== name) : [...chosen(), name]).join(", ");
      update();
    });
  }
  task.form.addEventListener("input", update);
  addEventListener("pageshow", update);
  update();
}

// A plain link could not send the page key, so a download is fetched first.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[download]");
  if (!link) return;
  event.preventDefault();
  const response = await fetch(link.href, { headers: { "x-confer-page-key": pageKey() } });
  if (!response.ok) return location.assign(link.href);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: link.download }).click();
});

// `confer console` puts its one-time code in the fragment, which no server or log receives.
const code = new URLSearchParams(location.hash.slice(1)).get("code");
const signIn = document.querySelector("#sign-in");
if (code && signIn) {
  history.replaceState(null, "", location.pathname);
  signIn.elements.code.value = code;
  signIn.submit();
}

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  if (field && event.key === "Enter" && (event.ctrlKey || event.metaKey)) field.form.requestSubmit();
  const search = document.querySelector("input[type=search]");
  if (!field && event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm;
  // A second click on a form that starts a run would pay for it twice.
  if (form.dataset.sent || (question && !confirm(question))) event.preventDefault();
  else if (form.method === "post") form.dataset.sent = "yes";
});
addEventListener("pageshow", () => document.querySelectorAll("[data-sent]").forEach((form) => delete form.dataset.sent));
