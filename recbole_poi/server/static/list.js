// The panel under the form: who the user is, their added visits, and the list.

import { button, byId, details, element, link, tag } from "./elements.js";
import { counted, distance, lastVisit, nameOf } from "./words.js";

export const rankOf = (row) => element("span", row.visited ? "rank visited" : "rank", String(row.rank));

// `past` has their stored places, the last visited first. It is null until it is known.
export function drawUser(user, past, onPlace) {
  const line = byId("past");
  if (!user || !past) return line.replaceChildren();
  if (!past.length) return line.replaceChildren(`${user} has no check-ins yet.`);
  const [last] = past;
  const when = lastVisit(last);
  const name = link(() => onPlace(last), nameOf(last));
  line.replaceChildren(`Has been to ${counted(past.length, "place")}. Last check-in: `, name, when && `, ${when}`, ".");
}

// `opinions` are the places that the user has saved or turned down, each with that `kind`.
export function drawOpinions(opinions, onPlace) {
  for (const [kind, heading] of Object.entries({ save: "Saved", dislike: "Not interested" })) {
    const places = opinions.filter((place) => place.kind === kind);
    const [summary, names] = byId(kind).children;
    summary.textContent = `${heading}: ${places.length}`;
    names.replaceChildren(...places.map((place) => link(() => onPlace(place), nameOf(place))));
    byId(kind).hidden = !places.length;
  }
}

export function drawVisits(visits, onRemove) {
  const chips = visits.map((place, position) => {
    const remove = Object.assign(button(() => onRemove(position), nameOf(place)), { title: "Remove this visit" });
    return element("li", "", remove);
  });
  byId("history").replaceChildren(...chips);
  byId("added").hidden = !visits.length;
}

export function drawList(rows, opinions, onPlace) {
  const saved = new Set(opinions.filter(({ kind }) => kind === "save").map(({ poi }) => poi));
  const items = rows.map((row) => {
    const reasonTellsDistance = row.reasons.slice(0, 2).some(({ code }) => code === "close");
    const away = row.distance_km !== null && !reasonTellsDistance && `${distance(row.distance_km)} away`;
    const name = element("span", "title", nameOf(row), row.visited && tag("visited"), saved.has(row.poi) && tag("saved"));
    const text = element("span", "", name, details(row.name && row.category, away, row.reason));
    const item = element("li", "", button(() => onPlace(row), rankOf(row), text));
    item.dataset.poi = row.poi;
    return item;
  });
  byId("list").replaceChildren(...items);
}

export function highlight(poi) {
  for (const item of byId("list").children) item.classList.toggle("chosen", item.dataset.poi === poi);
}
