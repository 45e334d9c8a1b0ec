// A map without tiles: places as dots on a canvas, in the Mercator projection, where the world is 1 wide.

const EQUATOR_KM = 40075;
const RADIANS = Math.PI / 180;
const REACH = 14; // pixels within which a click means a place

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function project({ latitude, longitude }) {
  return [longitude / 360, -Math.asinh(Math.tan(clamp(latitude, -85, 85) * RADIANS)) / (2 * Math.PI)];
}

export const isLocated = (place) => place.latitude !== null && place.longitude !== null;

export class PlaceMap {
  #dots = [];
  #markers = [];
  #circle = null;
  #centre = [0, 0];
  #scale = 1000; // pixels around the world

  /** `onClick(point, place)` gets the place under the pointer, if any. `onMove()` follows every change of view. */
  constructor(root, { onClick, onMove, describe }) {
    this.canvas = root.querySelector("canvas");
    this.layer = root.querySelector("#markers");
    this.scaleBar = root.querySelector("#scale");
    this.onMove = onMove;
    new ResizeObserver(() => this.#draw()).observe(root);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
    this.#followPointer(root.querySelector("#tip"), onClick, describe);
  }

  setPlaces(places) {
    this.#dots = places.filter(isLocated).map((place) => ({ place, at: project(place) }));
    this.#draw();
  }

  /** Each marker is `{place, element}`, and the circle `{latitude, longitude, km}` or null. */
  setMarkers(markers, circle) {
    this.#markers = markers.filter(({ place }) => isLocated(place)).map((each) => ({ ...each, at: project(each.place) }));
    this.#circle = circle;
    this.layer.replaceChildren(...this.#markers.map(({ element }) => element));
    this.#draw();
  }

  /** Show these places, less a share of outliers on each side. */
  fit(places, outliers = 0) {
    const points = places.filter(isLocated).map(project);
    if (!points.length) return;
    const skipped = Math.floor(points.length * outliers);
    const spans = [0, 1].map((axis) => {
      const sorted = points.map((point) => point[axis]).sort((a, b) => a - b);
      return [sorted[skipped], sorted.at(-1 - skipped)];
    });
    this.#centre = spans.map(([low, high]) => (low + high) / 2);
    this.#scale = Math.min(...spans.map(([low, high], axis) => (0.8 * this.#size[axis]) / Math.max(high - low, 5e-5)));
    this.#moved();
  }

  shows(place) {
    return this.#toScreen(project(place)).every((pixel, axis) => pixel >= 0 && pixel <= this.#size[axis]);
  }

  zoom(factor, around = this.#size.map((side) => side / 2)) {
    const before = this.#fromScreen(around);
    this.#scale = clamp(this.#scale * factor, 300, 3e8);
    const after = this.#fromScreen(around);
    this.#centre = this.#centre.map((value, axis) => value + before[axis] - after[axis]);
    this.#moved();
  }

  get box() {
    const [topLeft, bottomRight] = [this.#pointAt([0, 0]), this.#pointAt(this.#size)];
    return { north: topLeft.latitude, west: topLeft.longitude, south: bottomRight.latitude, east: bottomRight.longitude };
  }

  get #size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  #toScreen([x, y], [width, height] = this.#size) {
    return [(x - this.#centre[0]) * this.#scale + width / 2, (y - this.#centre[1]) * this.#scale + height / 2];
  }

  #fromScreen(pixel) {
    return pixel.map((value, axis) => (value - this.#size[axis] / 2) / this.#scale + this.#centre[axis]);
  }

  #pointAt(pixel) {
    const [x, y] = this.#fromScreen(pixel);
    return { latitude: Math.atan(Math.sinh(-2 * Math.PI * y)) / RADIANS, longitude: clamp(x * 360, -180, 180) };
  }

  #pixelsPerKm(latitude) {
    return this.#scale / (EQUATOR_KM * Math.cos(clamp(latitude, -85, 85) * RADIANS));
  }

  /** A marker goes before the dots that it covers. */
  #placeAt(pixel) {
    const [x, y] = this.#fromScreen(pixel);
    for (const group of [this.#markers.filter(({ place }) => "poi" in place), this.#dots]) {
      let [nearest, least] = [null, REACH / this.#scale];
      for (const { place, at } of group) {
        const distance = Math.hypot(at[0] - x, at[1] - y);
        if (distance < least) [nearest, least] = [place, distance];
      }
      if (nearest) return nearest;
    }
    return null;
  }

  #followPointer(tip, onClick, describe) {
    const canvas = this.canvas;
    let press = null;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      press = { pixel: [event.offsetX, event.offsetY], centre: this.#centre, dragged: false };
    });
    canvas.addEventListener("pointermove", (event) => {
      const pixel = [event.offsetX, event.offsetY];
      const place = press ? null : this.#placeAt(pixel);
      tip.hidden = !place;
      if (place) {
        tip.textContent = describe(place);
        moveTo(tip, this.#toScreen(project(place)));
      }
      if (!press) return;
      const shift = pixel.map((value, axis) => value - press.pixel[axis]);
      press.dragged ||= Math.hypot(...shift) > 4;
      if (!press.dragged) return;
      this.#centre = press.centre.map((value, axis) => value - shift[axis] / this.#scale);
      this.#moved();
    });
    canvas.addEventListener("pointerup", () => {
      if (press && !press.dragged) onClick(this.#pointAt(press.pixel), this.#placeAt(press.pixel));
      press = null;
    });
    canvas.addEventListener("pointercancel", () => (press = null));
    canvas.addEventListener("pointerleave", () => (tip.hidden = true));
    const zoom = (event) => {
      event.preventDefault();
      this.zoom(2 ** clamp(-event.deltaY / 200, -1, 1), [event.offsetX, event.offsetY]);
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
  }

  #moved() {
    this.#draw();
    this.onMove();
  }

  #draw() {
    const size = this.#size;
    const colour = (name) => getComputedStyle(this.canvas).getPropertyValue(name);
    [this.canvas.width, this.canvas.height] = size.map((side) => side * devicePixelRatio);
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const disc = (at, radius) => {
      pen.beginPath();
      pen.arc(...this.#toScreen(at, size), radius, 0, 2 * Math.PI);
      pen.fill();
    };
    if (this.#circle) {
      pen.fillStyle = pen.strokeStyle = colour("--pin");
      pen.globalAlpha = 0.07;
      disc(project(this.#circle), this.#circle.km * this.#pixelsPerKm(this.#circle.latitude));
      pen.globalAlpha = 0.8;
      pen.stroke();
    }
    pen.fillStyle = colour("--place");
    pen.globalAlpha = 0.6;
    for (const { at } of this.#dots) disc(at, this.#dots.length > 1000 ? 2 : 3.5);
    for (const { element, at } of this.#markers) moveTo(element, this.#toScreen(at, size));

    const perKm = this.#pixelsPerKm(this.#pointAt(size.map((side) => side / 2)).latitude);
    const power = 10 ** Math.floor(Math.log10(120 / perKm));
    const km = power * ([5, 2].find((step) => step * power * perKm <= 120) ?? 1);
    this.scaleBar.style.width = `${km * perKm}px`;
    this.scaleBar.textContent = km < 1 ? `${Math.round(km * 1000)} m` : `${km} km`;
  }
}

function moveTo(element, [x, y]) {
  element.style.left = `${x}px`;
  element.style.top = `${y}px`;
}
