// The form and the list. Names and ids are users' text, so they only ever go into textContent.

import { PlaceMap, isLocated } from "./map.js";

const byId = (id) => document.getElementById(id);
const nameOf = (place) => place.name || place.poi;

const visits = [];
const placesById = new Map();
let token = "";
let pin = null;
let map = null;
let latestRequest = 0;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function call(path, body) {
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

function showError(error) {
  byId("error").textContent = error instanceof TypeError ? "The server doesn't answer." : error.message;
}

async function loadPlaces(box = {}) {
  const { places } = await call(`places?${new URLSearchParams(box)}`);
  for (const place of places) placesById.set(place.poi, place);
  map?.setPlaces(places);
  return places;
}

async function recommend() {
  const request = ++latestRequest;
  const body = {
    user: byId("user").value || null,
    history: visits.map(({ poi }) => ({ poi })),
    task: byId("task").value,
    category: byId("category").value || null,
    k: byId("k").valueAsNumber,
    new_only: byId("new-only").checked,
    ...(pin && { near: [pin.latitude, pin.longitude], within_km: byId("km").valueAsNumber }),
  };
  byId("list").ariaBusy = "true";
  const outcome = await call("recommend", body).catch((error) => ({ error }));
  if (request !== latestRequest) return; // a later one is on its way
  byId("error").textContent = "";
  if (outcome.error) showError(outcome.error);
  showNotes(outcome);
  showLists(outcome.recommendations ?? []);
  byId("list").ariaBusy = "false";
}

function showNotes({ recommendations, model, notes = [] }) {
  const by = recommendations?.[0]?.answered_by;
  const standIns = {
    Visitors: "With no history, these are the places with the most visitors. Pick a user, or click a few places.",
    OwnVisits: `${model} can't serve this user, so OwnVisits ranks their history by its visits.`,
  };
  const lead = recommendations?.length === 0 ? "No place passes these filters." : by !== model && standIns[by];
  byId("notes").textContent = [lead, ...notes].filter(Boolean).join(" ");
}

function showLists(rows) {
  const ranked = rows.map((place) => ({ place, element: element("span", "rank", place.rank) }));
  for (const { place, element } of ranked) element.style.zIndex = rows.length - place.rank;
  byId("list").replaceChildren(...ranked.map(({ place, element }) => listItem(place, element)));
  byId("history").replaceChildren(...visits.map(visitChip));
  if (!map) return;
  const markers = [...visits.map((place) => ({ place, element: element("span", "visit") })), ...ranked];
  if (pin) markers.push({ place: pin, element: element("span", "pin") });
  map.setMarkers(markers, pin && { ...pin, km: Math.max(0, byId("km").valueAsNumber || 2) });
  const located = rows.filter(isLocated);
  if (located.length && !located.some((place) => map.shows(place))) map.fit(located);
}

function listItem(row, marker) {
  const distance = row.distance_km === null ? "" : `${row.distance_km.toFixed(1)} km away`;
  const details = element("span", "quiet", [row.category, distance, row.reason].filter(Boolean).join(" · "));
  const visited = row.visited ? element("span", "tag", "visited") : "";
  const item = element("li", "", element("span", "rank", row.rank), element("div", "", nameOf(row), visited, details));
  item.dataset.poi = row.poi;
  item.onpointerenter = () => marker.classList.add("hovered");
  item.onpointerleave = () => marker.classList.remove("hovered");
  return item;
}

function visitChip(place, position) {
  const button = Object.assign(element("button", "", nameOf(place)), { type: "button", title: "Remove this visit" });
  button.onclick = () => {
    visits.splice(position, 1);
    recommend();
  };
  return element("li", "", button);
}

function setPin(point, choosing = false) {
  pin = point;
  byId("pin").ariaPressed = String(choosing);
  byId("pin").textContent = choosing ? "Click the map" : pin ? "Remove the pin" : "Drop a pin";
  byId("km").disabled = !pin;
}

function openMap(needsMorePlaces) {
  let timer;
  byId("map").hidden = false;
  map = new PlaceMap(byId("map"), {
    describe: (place) => [nameOf(place), place.category].filter(Boolean).join(" · "),
    onClick(point, place) {
      if (byId("pin").ariaPressed === "true") setPin(point);
      else if (place) visits.push(place);
      else return;
      recommend();
    },
    onMove() {
      clearTimeout(timer);
      if (needsMorePlaces) timer = setTimeout(() => loadPlaces(map.box).catch(showError), 250);
    },
  });
  byId("zoom-in").onclick = () => map.zoom(2);
  byId("zoom-out").onclick = () => map.zoom(0.5);
  byId("pin").onclick = () => {
    setPin(null, !pin && byId("pin").ariaPressed !== "true");
    recommend();
  };
}

async function start() {
  const model = await call("model");
  const places = await loadPlaces();
  byId("login").hidden = true;
  byId("request").hidden = false;
  byId("title").textContent = document.title = `${model.model} on ${model.dataset}`;
  byId("summary").textContent = model.summary;
  byId("simulated").hidden = !model.simulated;
  byId("task").value = model.default_task;
  byId("users").append(...model.some_users.map((user) => new Option("", user)));
  byId("places").append(...places.slice(0, 1000).map((place) => new Option(place.name, place.poi)));
  byId("category").append(...model.categories.map((name) => new Option(name, name)));
  byId("category").disabled = !model.categories.length;
  if (model.located) {
    openMap(places.length < model.pois);
    map.setPlaces(places);
    map.fit(places, 0.01);
  }
  await recommend();
}

function tryToStart() {
  start().catch((error) => {
    if (error.status !== 401) return showError(error);
    byId("login").hidden = false;
    byId("error").textContent = token && "That isn't this server's token.";
  });
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  tryToStart();
};
byId("request").onsubmit = (event) => event.preventDefault();
byId("request").onchange = ({ target }) => {
  if (target.id === "add" && target.value) {
    visits.push(placesById.get(target.value) ?? { poi: target.value, latitude: null });
    target.value = "";
  }
  recommend();
};
tryToStart();
