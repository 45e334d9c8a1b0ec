// Room on the map for numbers and names. All is in pixels.

const APART = 24; // between the centres of two numbers
const RINGS = 3; // of spots around a number's own
const LINE = 16; // the height of a name
const CONTROLS = 36; // the height of the buttons at the map's top, and of the legend at its foot

function* spotsAround(point) {
  yield point;
  for (let ring = 1; ring <= RINGS; ring++) {
    for (let step = 0; step < 6 * ring; step++) {
      const angle = (step * Math.PI) / (3 * ring);
      yield point.add(L.point(Math.sin(angle), Math.cos(angle)).multiplyBy(ring * (APART + 1)));
    }
  }
}

// Each point, or the nearest free spot if an earlier one covers it.
export function spread(points) {
  const taken = [];
  const isFree = (spot) => taken.every((other) => other.distanceTo(spot) >= APART);
  for (const point of points) taken.push([...spotsAround(point)].find(isFree) ?? point);
  return taken;
}

// Hands out room for names, so that none covers another or a mark, or leaves the open map.
export class Room {
  #taken;

  constructor(size, marks) {
    this.frame = L.bounds([4, CONTROLS], size.subtract([4, CONTROLS]));
    this.#taken = marks.map((point) => L.bounds(point.subtract([11, 11]), point.add([11, 11])));
  }

  // Where a name of this width starts, counted from its point, or null. `margin` is kept free around it.
  take(point, width, gap, margin) {
    for (const start of [gap, -gap - width]) {
      const box = L.bounds(point.add([start, -LINE / 2]), point.add([start + width, LINE / 2]));
      const roomy = L.bounds(box.min.subtract([2 * margin, margin]), box.max.add([2 * margin, margin]));
      if (!this.frame.contains(box) || this.#taken.some((other) => other.overlaps(roomy))) continue;
      this.#taken.push(box);
      return start;
    }
    return null;
  }
}
