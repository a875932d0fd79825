// Adds the page key to requests (see signin.py), and live updates, local times and shortcuts to pages.

const POLL_MS = 1500;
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
    merge(region, fresh);
  }
}

const region = document.querySelector("[data-live]");
if (region) follow(region);
localiseTimes();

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
  // A second click on a form that starts a run would pay for it twice.
  if (form.dataset.sent || (form.dataset.confirm && !confirm(form.dataset.confirm))) event.preventDefault();
  else if (form.method === "post") form.dataset.sent = "yes";
});
addEventListener("pageshow", () => document.querySelectorAll("[data-sent]").forEach((form) => delete form.dataset.sent));
