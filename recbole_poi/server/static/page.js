// Joins the parts of the page: a change of the form fetches a list, which the panel, the map and the card then show.

import { call, findPlaces, latestOnly, pause } from "./api.js";
import { Card } from "./card.js";
import { byId, element } from "./elements.js";
import { Form } from "./form.js";
import { drawList, drawOpinions, drawUser, drawVisits, highlight, rankOf } from "./list.js";
import { PlaceMap } from "./map.js";
import { notesOn } from "./notes.js";
import { Outbox } from "./outbox.js";
import { setUpSearch } from "./search.js";
import { onRetry, showError } from "./trouble.js";
import { isLocated, nameOf } from "./words.js";
import * as writes from "./writes.js";

const SETTLING_MS = 300; // after a key or a move of the map, before the server is asked
const OUTLIERS = 0.02; // the share of places on each side that a view of all leaves out
const NOTHING = { rows: [], notes: "", past: null, opinions: [] };

let form, card, map; // there is no map for data without coordinates
let shown = NOTHING; // always the present user's
let wantsFit = false; // once the list has come
let busiest = []; // of all places
let placesInView = [];

const entryOf = (place, entries) => entries?.find(({ poi }) => poi === place.poi);
const opinionOf = (place) => entryOf(place, shown.opinions)?.kind ?? "clear";

const outbox = new Outbox({ onWritten, onFailure: (error) => error.status === 401 && showError(error) });
const search = setUpSearch({
  own: () => shown.past ?? [],
  centre: () => map?.centre,
  onChoice: goTo,
  onError: showError,
});

// The list

const fetchList = latestOnly(async (signal, wait) => {
  const { request } = form;
  await pause(wait);
  const [answer, stored] = await Promise.all([
    call("recommend", request, signal),
    request.user ? call("history", { user: request.user }, signal) : { places: [], feedback: [] },
  ]);
  const notes = notesOn(answer, request.k);
  return { rows: answer.recommendations, notes, past: stored.places, opinions: stored.feedback };
});

async function loadList(wait = 0) {
  const lackedPast = !shown.past;
  setLoading(true);
  try {
    shown = await fetchList(wait);
    if (lackedPast) search.draw(); // now with their hidden places
    showError(null);
    if (wantsFit) fit();
  } catch (error) {
    shown = { ...shown, rows: [], notes: "" };
    showError(error);
  }
  draw();
  setLoading(false);
}

function setLoading(loading) {
  byId("loading").hidden = !loading;
  byId("list").ariaBusy = String(loading);
}

function onChange(before, { typing, view }) {
  const { asked } = form;
  const changed = Object.keys(asked).filter((key) => JSON.stringify(asked[key]) !== JSON.stringify(before[key]));
  if (changed.includes("user")) leaveUser();
  else card.close();
  if (view && map) map.view = view;
  wantsFit = !view && (wantsFit || changed.some((key) => key !== "show-past"));
  draw();
  loadList(typing ? SETTLING_MS : 0);
}

// Nothing of the last user stays. The card of a place that anybody may see does, and now acts for the new one.
function leaveUser() {
  shown = NOTHING;
  outbox.user = form.asked.user;
  search.clear();
  if (card.place?.hidden) card.close();
  else card.forgetNeighbours();
}

function draw() {
  const { asked } = form;
  drawUser(asked.user, shown.past, goTo);
  drawVisits(asked.visits, (position) => form.change({ visits: asked.visits.toSpliced(position, 1) }));
  drawOpinions(shown.opinions, goTo);
  drawList(shown.rows, shown.opinions, openCard);
  byId("notes").textContent = shown.notes;

  const past = (asked["show-past"] && shown.past) || [];
  const added = asked.visits.map((place) => [place, element("span", "visit added")]);
  const visited = past.map((place, position) => [place, element("span", position ? "visit" : "visit last")]);
  map?.setMarks(shown.rows.map((row) => [row, rankOf(row)]), [...added, ...visited]);
  map?.setPin(asked.pin, form.km);
  drawCard();
}

// The card

// Only what is true of the place whoever asks. `hidden` says that this user alone may see it.
function described(entry) {
  const known = { ...entryOf(entry, placesInView), ...entry, ...entryOf(entry, shown.past) };
  const { poi, name, category, latitude, longitude, opening_hours, tags, closed } = known;
  // A very long history comes cut short, so any other visited place may be a hidden one.
  const hidden = known.hidden ?? (known.visited && !entryOf(entry, form.asked.visits));
  return { poi, name, category, latitude, longitude, opening_hours, tags, closed, hidden };
}

function openCard(entry, neighbours = []) {
  const place = described(entry);
  wantsFit = false; // a list that comes late mustn't take the map away from this place
  card.open(place, neighbours);
  drawCard();
  if (map && isLocated(place)) map.reveal(place, byId("sheet").getBoundingClientRect());
}

// The click may have meant another place at that spot.
function openFromTheMap(place) {
  openCard(place, map.near(place).filter(({ poi }) => poi !== place.poi));
}

function goTo(place) {
  if (map && isLocated(place)) map.goTo(place);
  openCard(place);
}

function drawCard() {
  const { place } = card;
  if (place) {
    const [row, own] = [shown.rows, shown.past].map((entries) => entryOf(place, entries));
    card.draw({ user: form.asked.user, row, own, opinion: opinionOf(place) });
  }
  highlight(place?.poi);
  map?.setChosen(place);
}

function cardActions(model) {
  const visit = (place) => form.change({ visits: [...form.asked.visits, place] });
  if (!model.writable) return { visit };
  const toggle = (kind) => (place) => {
    const earlier = opinionOf(place);
    outbox.send(writes.feedback(form.asked.user, place, earlier === kind ? "clear" : kind, earlier));
  };
  return {
    save: toggle("save"),
    dislike: toggle("dislike"),
    checkin: (place) => outbox.send(writes.checkin(form.asked.user, place)),
    visit,
    closing: (place) => {
      const isWanted = place.closed || confirm(`Stop recommending ${nameOf(place)} to anybody?`);
      if (isWanted) outbox.send(writes.closing(place, !place.closed));
    },
  };
}

// The card shows the change at once, since its next click depends on it.
function onWritten(write) {
  if (write.kind && write.user === form.asked.user) {
    const others = shown.opinions.filter(({ poi }) => poi !== write.place.poi);
    shown = { ...shown, opinions: [{ ...write.place, kind: write.kind }, ...others] };
  }
  if ("closed" in write) {
    if (card.place?.poi === write.place.poi) card.place.closed = write.closed;
    loadPlaces();
  }
  drawCard();
  loadList();
}

// The map

const fetchPlaces = latestOnly(async (signal, wait) => {
  await pause(wait);
  return findPlaces(map.box, signal);
});

function loadPlaces(wait = 0) {
  if (map) fetchPlaces(wait).then(setPlaces, showError);
}

function setPlaces(places) {
  placesInView = places;
  map.setPlaces(places);
}

function fit() {
  const { pin, visits } = form.asked;
  const { rows } = shown;
  wantsFit = false;
  if (!map) return;
  if (pin) {
    // In a wide circle, the list may all lie near the pin.
    const fillsLittle = rows.length && rows.every((row) => row.distance_km < form.km / 2);
    if (fillsLittle) map.fit([...rows, pin]);
    else if (form.km > 0) map.fitCircle(pin, form.km);
  } else if (rows.length || visits.length) {
    map.fit([...rows, ...visits]);
  } else {
    map.fit(busiest, OUTLIERS); // rather than stay where the last user lives
  }
}

function setUpMap(tiles) {
  const { view } = history.state ?? {};
  byId("chart").hidden = false;
  map = new PlaceMap(byId("map"), tiles, {
    onPlace: openFromTheMap,
    onNothing: () => card.close(),
    onPin: (pin) => form.change({ pin }),
    onMove: () => {
      history.replaceState({ ...history.state, view: map.view }, "");
      loadPlaces(SETTLING_MS);
    },
  });
  if (view) map.view = view;
  else map.fit(busiest, OUTLIERS);
  wantsFit = !view;
  setPlaces(busiest);
  byId("fit").onclick = fit;
  byId("pin").onclick = () => form.change({ pin: map.centre });
  byId("unpin").onclick = () => {
    form.change({ pin: null });
    byId("pin").focus();
  };
}

// The start

const fetchSetting = latestOnly(async (signal) => [await call("model", null, signal), await findPlaces({}, signal)]);

function setUp([model, places]) {
  document.title = model.writable ? model.model : `${model.model} on ${model.dataset}`;
  byId("title").textContent = document.title;
  byId("summary").textContent = model.summary;
  byId("simulated").hidden = !model.simulated;
  form = new Form(model, onChange);
  outbox.user = form.asked.user;
  card = new Card(cardActions(model), { onOther: openFromTheMap, onClose: drawCard });
  busiest = places;
  byId("no-places").hidden = places.length > 0;
  if (model.located || model.writable) setUpMap(model.tiles);
  else byId("no-map").hidden = false;
  addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && card.close());
  loadList();
}

function load() {
  if (!form) return fetchSetting().then(setUp, showError);
  loadList();
  loadPlaces();
}

onRetry(load);
load();
