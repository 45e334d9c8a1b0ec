// What the page says about a list. The server's own notes are written for programmers, and name its fields.

const POPULAR = "With no visits to go by, these are popular places.";
const FALLBACKS = {
  Visitors: POPULAR,
  Popularity: POPULAR,
  OwnVisits: "The model can't serve this user, so their places are ranked by their visits.",
};

// What may have cut a list short, of the causes that the form doesn't show.
const CAUSES = [
  [/within_km=([\d.e+-]+\d|\d)/, (km) => `It reaches ${km} km.`],
  [/the groups of/, () => "It has only some kinds of place, unless you pick a category."],
  [/min_visitors/, () => "Homes and little-visited places are hidden from strangers."],
];

// By the note's opening. What a pattern captures is passed on.
const NOTES = [
  [/^Unknown users without a history/, () => ""], // the line about the user says so
  [/^Unknown or hidden POIs in history/, () => "An added visit doesn't count, since its place is no longer shown."],
  [/^`near` lies far/, () => "The pin is far from every known place."],
  [/^A list is shorter than k\.(.*)/, whyShort],
  [/^Some listed places have no opening hours/, () => "Some have no clear opening hours, so they may be shut."],
  [/^Interests that no POI has: (.*)/, (names) => `No place is of the kind ${names}`],
  [/^Tags that no POI has: (.*)/, (names) => `No place has the tag ${names}`],
  [/^Nothing tells where the user is/, () => "Drop a pin or add a visit to say where the user is."],
  [/^\S+ was trained with query_time/, () => "The data is old, so this is for the time of the last check-in."],
];

function whyShort(causes) {
  if (causes.includes("only visited and saved places")) return "It has only places that the user has saved or been to.";
  return reworded(causes, CAUSES).join(" ");
}

function reworded(text, rules) {
  return rules.flatMap(([pattern, words]) => {
    const found = text.match(pattern);
    return found ? [words(found[1])] : [];
  });
}

export function notesOn(answer, wanted) {
  const rows = answer.recommendations;
  const answeredBy = rows[0]?.answered_by;
  const fallback = answeredBy !== answer.model && FALLBACKS[answeredBy];
  const shortage = rows.length < wanted && (rows.length ? "No more places fit this list." : "No place fits this list.");
  const notes = answer.notes.map((note) => reworded(note, NOTES)[0] ?? note);
  return [fallback, shortage, ...notes].filter(Boolean).join(" ");
}
