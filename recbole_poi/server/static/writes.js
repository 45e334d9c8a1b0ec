// What the page can write to the store.
//
// A write has all that it needs from the click on, so it is the same whenever it is sent:
//   path, body    what is sent
//   user, place   whom and what it is about
//   subject       of two writes with one subject, only the later is wanted
//   done, failed  its words, given the place's name
//   undo          the write that takes it back

export function checkin(user, place) {
  const time = new Date().toISOString();
  const both = { body: { checkins: [{ user, poi: place.poi, time }] }, user, place };
  return {
    ...both,
    path: "checkins",
    subject: JSON.stringify(["checkin", user, place.poi]),
    done: (name) => `Recorded a check-in for ${user} at ${name}.`,
    failed: (name) => `The check-in for ${user} at ${name} wasn't confirmed.`,
    undo: {
      ...both,
      path: "checkins/delete",
      subject: JSON.stringify(["removal", user, place.poi, time]),
      done: (name) => `Removed the check-in for ${user} at ${name}.`,
      failed: (name) => `Removing the check-in for ${user} at ${name} wasn't confirmed.`,
    },
  };
}

// `kind` and `earlier` are `save`, `dislike` or `clear`.
export function feedback(user, place, kind, earlier) {
  const write = (kind) => ({
    path: "feedback",
    body: { feedback: [{ user, poi: place.poi, kind }] },
    user,
    place,
    kind,
    subject: JSON.stringify(["feedback", user, place.poi]),
    done: (name) => ({
      save: `Saved ${name} for ${user}.`,
      dislike: `No list for ${user} will have ${name}.`,
      clear: `Took back what ${user} said of ${name}.`,
    })[kind],
    failed: (name) => ({
      save: `Saving ${name} for ${user} wasn't confirmed.`,
      dislike: `Turning down ${name} for ${user} wasn't confirmed.`,
      clear: `Taking back what ${user} said of ${name} wasn't confirmed.`,
    })[kind],
  });
  return { ...write(kind), undo: write(earlier) };
}

export function closing(place, closed) {
  const write = (closed) => ({
    path: "places",
    body: { places: [{ poi: place.poi, closed }] },
    place,
    closed,
    subject: JSON.stringify(["closing", place.poi]),
    done: (name) => (closed ? `${name} is closed, and listed to nobody.` : `${name} is open again.`),
    failed: (name) => `${closed ? "Closing" : "Reopening"} ${name} wasn't confirmed.`,
  });
  return { ...write(closed), undo: write(!closed) };
}
