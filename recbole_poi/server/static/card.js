// A place's card. Its buttons stay in their spots while its words change, so that no click is lost or lands on another.

import { button, byId, closeButton, details, element, link, tag } from "./elements.js";
import { counted, lastVisit, nameOf } from "./words.js";

const MOST_NEIGHBOURS = 4;

export class Card {
  place = null;
  #opener = null;
  #buttons;

  // `actions` has a function for each button that this server allows. Each is given the place.
  constructor(actions, { onOther, onClose }) {
    Object.assign(this, { onOther, onClose });
    this.#buttons = Object.entries(actions).map(([name, action]) => {
      return Object.assign(button(() => action(this.place)), { name });
    });
    byId("actions").append(...this.#buttons);
    byId("card").prepend(closeButton(() => this.close(), "Close the card"));
  }

  open(place, neighbours) {
    if (!byId("card").contains(document.activeElement)) this.#opener = document.activeElement;
    this.place = place;
    const links = neighbours.slice(0, MOST_NEIGHBOURS).map((other) => link(() => this.onOther(other), nameOf(other)));
    byId("neighbours").replaceChildren(...(links.length ? ["Also here: ", ...links] : []));
    byId("card").hidden = false;
    byId("card").focus();
  }

  forgetNeighbours() {
    byId("neighbours").replaceChildren();
  }

  close() {
    if (!this.place) return;
    if (byId("card").contains(document.activeElement)) this.#opener?.focus({ preventScroll: true });
    this.place = null;
    byId("card").hidden = true;
    byId("place").replaceChildren();
    this.forgetNeighbours();
    this.onClose();
  }

  // `row` and `own` are the place's entries in the present user's list and history, if it has any.
  // `opinion` is what they have said of it: `save`, `dislike` or `clear`.
  draw({ user, row, own, opinion }) {
    const { place } = this;
    const visits = own && [counted(own.visits, "check-in"), lastVisit(own)].filter(Boolean).join(", last on ");
    byId("place").replaceChildren(
      element("h2", "", nameOf(place), place.closed && tag("closed"), place.hidden && tag("hidden from others")),
      details(place.name && place.category, place.opening_hours, place.tags?.join(", "), `id ${place.poi}`),
      details(row && `No. ${row.rank} in the list`, row?.reason),
      details(visits),
    );

    const toggle = (kind, label) => {
      const isOn = opinion === kind;
      const title = isOn ? "Click to take it back" : "";
      return { textContent: isOn ? `✓ ${label}` : label, title, ariaPressed: String(isOn), disabled: !user };
    };
    const looks = {
      save: toggle("save", opinion === "save" ? "Saved" : "Save"),
      dislike: toggle("dislike", "Not interested"),
      visit: { textContent: "Add as a visit", title: "See what it does to the list. Nothing is stored." },
      checkin: { textContent: user ? `Record a check-in for ${user}` : "Record a check-in", disabled: !user },
      closing: { textContent: place.closed ? "Reopen" : "Close for good", title: "For all users" },
    };
    for (const each of this.#buttons) {
      const { textContent, ...rest } = looks[each.name];
      if (each.textContent !== textContent) each.textContent = textContent;
      Object.assign(each, rest);
    }
    byId("needs-user").hidden = !this.#buttons.some((each) => each.disabled);
  }
}
