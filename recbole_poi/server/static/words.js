// The page's own words for places, times and the server's notes.

export const nameOf = (place) => place.name || place.category || place.poi;
export const isLocated = (place) => place.latitude !== null && place.longitude !== null;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const distance = (km) => (km < 0.995 ? `${10 * Math.round(100 * km)} m` : `${km.toFixed(1)} km`);

// What tells a place from others, beside its name.
export function kindOf(place) {
  return place.name ? place.category : place.category && `id ${place.poi}`;
}

// `last_visit` is on the place's clock, and the browser's own zone mustn't move it.
export function lastVisit(place) {
  if (!place.last_visit) return "";
  const clock = new Date(`${place.last_visit.slice(0, 16)}Z`);
  const text = clock.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
  return `${text} ${isLocated(place) ? "local time" : `UTC${place.last_visit.slice(-6)}`}`;
}

// The server's notes are written for programmers. These are their openings, and what the page says in their place.
const NOTES = [
  ["Unknown users without a history", ""], // the line about the user says so
  ["Unknown or hidden POIs in history", "An added visit doesn't count, since its place is no longer shown."],
  ["`near` lies far", "The pin is far from every known place."],
  ["A list is shorter than k", "No more are to be had: homes and little-visited places are hidden from strangers."],
  ["Some listed places have no opening hours", "Some of these have no clear opening hours, so they may be shut."],
  ["was trained with query_time", "The data is old, so this is what would have followed the last check-in."],
];

function reworded(note) {
  const known = NOTES.find(([opening]) => note.split(": ")[0].includes(opening));
  return known ? known[1] : note;
}

const FALLBACKS = {
  Visitors: "With no visits to go by, these are popular places.",
  Popularity: "With no visits to go by, these are popular places.",
  OwnVisits: "The model can't serve this user, so their places are ranked by their visits.",
};

export function notesOn(answer) {
  const [first] = answer.recommendations;
  const lead = first ? first.answered_by !== answer.model && FALLBACKS[first.answered_by] : "No place fits.";
  return [lead, ...answer.notes.map(reworded)].filter(Boolean).join(" ");
}
