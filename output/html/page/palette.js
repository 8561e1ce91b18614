// The colours of the current theme, which theme.css defines, for drawing on a canvas.

import { themeValue } from "./dom.js";
import { KINDS } from "./kinds.js";

/**
 * @param {string} from As #rrggbb.
 * @param {string} to
 * @param {number} share Of `to`.
 */
function mixColours(from, to, share) {
  const channels = [1, 3, 5].map((at) => {
    const [a, b] = [from, to].map((colour) => Number.parseInt(colour.slice(at, at + 2), 16));
    return Math.round(a + (b - a) * share);
  });
  return `rgb(${channels.join(" ")})`;
}

const SHADE_SHARES = [0, 0.09, 0.18, 0.27];
const CHANGE_SHARES = [0.25, 0.4, 0.55, 0.7, 0.85, 1];

export class Palette {
  constructor() {
    const [background, noise] = [themeValue("background"), themeValue("noise")];
    this.font = `12px ${themeValue("font")}`;
    this.ink = themeValue("ink");
    this.match = themeValue("match");
    this.matchInk = themeValue("match-ink");
    this.crumbs = themeValue("crumbs");
    this.noise = noise;
    this.shades = KINDS.map(({ id }) =>
      SHADE_SHARES.map((share) => mixColours(themeValue(`kind-${id}`), background, share)),
    );
    this.more = CHANGE_SHARES.map((share) => mixColours(noise, themeValue("more"), share));
    this.less = CHANGE_SHARES.map((share) => mixColours(noise, themeValue("less"), share));
  }

  /**
   * Shades tell neighbours apart, and mean nothing.
   * @param {number} kind
   * @param {number} key
   */
  ofKind(kind, key) {
    return (this.shades[kind] ?? this.shades[0])[Math.imul(key, 0x9e3779b1) >>> 30];
  }

  /** @param {number} strength From -1 to 1. */
  ofChange(strength) {
    if (strength === 0) return this.noise;
    const ramp = strength > 0 ? this.more : this.less;
    return ramp[Math.ceil(Math.abs(strength) * ramp.length) - 1];
  }
}
