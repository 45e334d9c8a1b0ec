// The page's own words for places, distances and times.

export const nameOf = (place) => place.name || place.category || place.poi;
export const isLocated = (place) => place.latitude !== null && place.longitude !== null;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const distance = (km) => (km < 0.995 ? `${10 * Math.round(100 * km)} m` : `${km.toFixed(1)} km`);

// `last_visit` is on the place's clock, and the browser's own zone mustn't move it.
export function lastVisit(place) {
  if (!place.last_visit) return "";
  const clock = new Date(`${place.last_visit.slice(0, 16)}Z`);
  const text = clock.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
  return `${text} ${isLocated(place) ? "local time" : `UTC${place.last_visit.slice(-6)}`}`;
}
