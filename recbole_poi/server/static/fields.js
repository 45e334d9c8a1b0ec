// The form's fields: what they offer, what they show, and what a change of one means.

import { byId, element } from "./elements.js";

const TEXTS = ["user", "question", "category", "k", "km", "tags"];
const TICKS = ["new-only", "open-now", "show-past"];

export const BLANK = Object.fromEntries([
  ...TEXTS.map((id) => [id, ""]),
  ...TICKS.map((id) => [id, false]),
  ["interests", []],
]);

// A field that this data gives no use for is hidden.
export function offerChoices(model, questions) {
  const options = (names) => names.map((name) => new Option(name, name));
  for (const { key, label, fields } of questions) {
    byId(fields.scenario ? "scenarios" : "tasks").append(new Option(label, key));
  }
  byId("users").append(...model.some_users.map((user) => new Option("", user)));
  byId("groups").append(...options(model.groups));
  for (const option of options(model.categories)) byId("categories").append(option);
  byId("known-tags").append(...options(model.tags));
  for (const value of model.interests) {
    const box = Object.assign(element("input", ""), { type: "checkbox", name: "interest", value });
    byId("interests").append(element("label", "inline", box, ` ${value}`));
  }
  byId("interests").hidden = !model.interests.length;
  byId("category").parentElement.hidden = !model.categories.length;
  byId("tags").parentElement.hidden = !model.tags.length;
  byId("open-now").parentElement.hidden = !model.has_hours;
}

export function fillFields(asked, { description, defaults }) {
  for (const id of TEXTS) byId(id).value = asked[id];
  const implied = { "new-only": defaults.new_only || defaults.task === "new", "open-now": defaults.open_at === "now" };
  for (const id of TICKS) {
    byId(id).disabled = Boolean(implied[id]);
    byId(id).checked = Boolean(implied[id] || asked[id]);
  }
  for (const box of byId("interests").elements) box.checked = asked.interests.includes(box.value);
  byId("category").options[0].text = defaults.category?.join(", ") ?? "any";
  byId("k").placeholder = defaults.k;
  byId("km").placeholder = defaults.within_km;
  byId("around").hidden = !asked.pin;
  byId("description").textContent = description;

  // These change the list while they are folded away.
  const inUse = [...asked.interests, asked.tags, asked["new-only"] && "only new", asked["open-now"] && "open now"];
  byId("in-use").textContent = inUse.filter(Boolean).join(", ");
}

// The user's field is read as it is typed in, and the search asks nothing.
export function readField(field) {
  if (field.name === "interest") return { interests: new FormData(field.form).getAll("interest") };
  if (TICKS.includes(field.id)) return { [field.id]: field.checked };
  return TEXTS.includes(field.id) && field.id !== "user" ? { [field.id]: field.value } : {};
}
