// What is asked: the form's fields, the pin and the added visits.
// It is kept in the browser's history entry, so that Back works and no id gets into a URL.

import { byId } from "./elements.js";
import { BLANK, fillFields, offerChoices, readField } from "./fields.js";
import { capitalized } from "./words.js";

const MOST_PLACES = 1000;
const DEFAULTS = { k: 10, within_km: 2 }; // the server's
const FIRST_QUESTION = "scenario:discover";
const TASKS = { future: "Where will they go?", new: "What will they discover?", next: "Where next?" };

// Each list that can be asked for. `fields` ask for it, and `defaults` hold unless the form says otherwise.
function questionsOf(model) {
  const scenarios = model.scenarios.map(({ name, description, defaults }) => ({
    key: `scenario:${name}`,
    label: capitalized(name.replaceAll("_", " ")),
    description,
    fields: { scenario: name },
    defaults: { ...DEFAULTS, ...defaults },
  }));
  const tasks = Object.entries(TASKS).map(([task, label]) => ({
    key: task,
    label,
    description: "The model's own prediction, among places of every kind",
    fields: { task },
    defaults: { ...DEFAULTS, task },
  }));
  return [...scenarios, ...tasks];
}

export class Form {
  asked;
  #questions;
  #typing = null; // while an id is being typed: the visits that go with it

  // `onChange` is told what was asked before, and `typing` or the map's earlier `view` where they apply.
  constructor(model, onChange) {
    this.onChange = onChange;
    this.#questions = questionsOf(model);
    offerChoices(model, this.#questions);
    this.#restore(history.state);

    byId("request").hidden = false;
    byId("request").onsubmit = (event) => event.preventDefault();
    byId("request").onchange = ({ target }) => this.change(readField(target));
    byId("user").oninput = () => this.#typed();
    byId("user").onblur = () => (this.#typing = null);
    onpopstate = ({ state }) => {
      const before = this.asked;
      this.#restore(state);
      onChange(before, { view: state?.view });
    };
  }

  get question() {
    return this.#questions.find(({ key }) => key === this.asked.question);
  }

  get km() {
    return Number(this.asked.km || this.question.defaults.within_km);
  }

  // The body for /recommend. A field that wasn't set is left out, or it would override the scenario's.
  get request() {
    const { asked } = this;
    const k = Number(asked.k || this.question.defaults.k);
    if (!(Number.isInteger(k) && k >= 1 && k <= MOST_PLACES)) throw new RangeError("Ask for 1 to 1,000 places.");
    if (asked.pin && !(this.km > 0)) throw new RangeError("The distance from the pin must be more than 0 km.");
    const tags = asked.tags.split(",").map((tag) => tag.trim()).filter(Boolean);
    return {
      ...this.question.fields,
      k,
      history: asked.visits.map(({ poi }) => poi),
      ...(asked.user && { user: asked.user }),
      ...(asked.category && { category: asked.category }),
      ...(asked.interests.length && { interests: asked.interests }),
      ...(tags.length && { tags }),
      ...(asked["new-only"] && { new_only: true }),
      ...(asked["open-now"] && { open_at: "now" }),
      ...(asked.pin && { near: [asked.pin.latitude, asked.pin.longitude], within_km: this.km }),
    };
  }

  change(changes) {
    const before = this.asked;
    const asked = { ...before, ...changes };
    this.#typing = null;
    if (JSON.stringify(asked) === JSON.stringify(before)) return;
    history.pushState({ ...history.state, asked }, "");
    this.asked = asked;
    fillFields(asked, this.question);
    this.onChange(before, {});
  }

  // The user changes with every key, so that the page never acts for another than the field names.
  #typed() {
    const before = this.asked;
    const user = byId("user").value.trim();
    if (user === before.user) return;
    const remember = this.#typing ? "replaceState" : "pushState";
    // Visits that were added for nobody go to whoever is named. Those of a user end with them.
    this.#typing ??= { visits: before.user ? [] : before.visits };
    this.asked = { ...before, user, visits: this.#typing.visits };
    history[remember]({ ...history.state, asked: this.asked }, "");
    this.onChange(before, { typing: true });
  }

  // The entry may be from before the server was started with other settings.
  #restore(entry) {
    this.#typing = null;
    this.asked = { ...BLANK, visits: [], pin: null, ...entry?.asked };
    if (!this.question) this.asked.question = FIRST_QUESTION;
    if (![...byId("category").options].some(({ value }) => value === this.asked.category)) this.asked.category = "";
    fillFields(this.asked, this.question);
  }
}
