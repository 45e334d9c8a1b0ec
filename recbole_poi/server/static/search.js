// The search for a place by name.

import { findPlaces, latestOnly } from "./api.js";
import { button, byId, details, element } from "./elements.js";
import { distance, isLocated, nameOf } from "./words.js";

const MOST_FOUND = 30;
const NOTHING = { words: "", shown: [] };
const DIRECTIONS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f'’]/g, "").toLowerCase();

// By the rule of the server's search.
function matches(place, words) {
  const text = plain(`${place.name} ${place.category}`);
  return place.poi === words || plain(words).split(/\s+/).every((word) => text.includes(word));
}

function whereabouts(place, from) {
  if (!from || !isLocated(place)) return "";
  const km = L.latLng(from.latitude, from.longitude).distanceTo([place.latitude, place.longitude]) / 1000;
  const east = (place.longitude - from.longitude) * Math.cos((from.latitude * Math.PI) / 180);
  const eighth = Math.round((Math.atan2(east, place.latitude - from.latitude) * 4) / Math.PI);
  return `${distance(km)} ${DIRECTIONS.at(eighth)} of the map's centre`;
}

// `own()` gives the present user's places. The server's search leaves out those that are hidden from others.
export function setUpSearch({ own, centre, onChoice, onError }) {
  const field = byId("search");
  const found = byId("found");
  let latest = NOTHING;
  const fetchPlaces = latestOnly(async (signal, q) => {
    return q ? findPlaces({ q, closed: true, limit: MOST_FOUND }, signal) : [];
  });

  function item(place) {
    const choose = () => {
      clear();
      field.focus();
      onChoice(place);
    };
    const kind = place.name && place.category;
    const apart = details(place.closed && "closed", kind, whereabouts(place, centre()), `id ${place.poi}`);
    return element("li", "", button(choose, nameOf(place), apart));
  }

  async function search() {
    const words = field.value.trim();
    latest = { words, shown: await fetchPlaces(words) };
    draw();
  }

  function draw() {
    const { words, shown } = latest;
    const theirs = own().filter((place) => words && place.hidden && matches(place, words));
    const items = [...theirs, ...shown].slice(0, MOST_FOUND).map(item);
    found.replaceChildren(...items);
    if (words && !items.length) found.append(element("li", "quiet", "No place has that name."));
    if (items.length === MOST_FOUND) found.append(element("li", "quiet", "There may be more. Add a word."));
  }

  // With several of one name, Enter mustn't guess.
  function takeTheOnlyOne() {
    const choices = found.querySelectorAll("button");
    if (choices.length === 1) choices[0].click();
    else choices[0]?.focus();
  }

  function clear() {
    field.value = "";
    latest = NOTHING;
    draw();
    fetchPlaces(""); // cancels a search that is under way
  }

  field.oninput = () => search().catch(onError);
  field.onkeydown = found.onkeydown = (event) => {
    const stops = [field, ...found.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Escape" && field.value) {
      field.focus();
      clear();
    } else if (event.key === "Enter" && event.target === field) {
      search().then(takeTheOnlyOne, onError);
    } else {
      return;
    }
    event.preventDefault();
  };
  return { clear, draw };
}
