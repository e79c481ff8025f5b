// A row of numbers as a small image, in which mid-grey is 0.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";

const BRIGHTEST = 255;

/**
 * Three channels are red, green and blue; any other number of them lie side by side.
 * @param {string} name
 * @param {number[]} values by row, then column, then channel
 * @param {number[]} shape height, width, and perhaps channels
 * @param {number[]} [opacities] one for each value, from 0 to 1
 */
export function tile(name, values, [height, width, channels = 1], opacities) {
  const isColoured = channels === 3;
  const across = isColoured ? width : width * channels;
  const most = values.reduce((far, value) => Math.max(far, Math.abs(value)), 0);
  const image = new ImageData(across, height);
  values.forEach((value, index) => {
    const [pixel, channel] = [Math.floor(index / channels), index % channels];
    const [y, x] = [Math.floor(pixel / width), pixel % width];
    const start = 4 * (y * across + x + (isColoured ? 0 : channel * width));
    const level = BRIGHTEST * (1 + value / (most || 1)) / 2;
    const [from, to] = isColoured ? [channel, channel + 1] : [0, 3];
    image.data.fill(level, start + from, start + to);
    image.data[start + 3] = Math.max(image.data[start + 3], BRIGHTEST * (opacities?.[index] ?? 1));
  });
  const canvas = h("canvas", {
    class: "tile",
    width: across,
    height,
    role: "img",
    "aria-label": name,
    title: `${name}: white is ${number(most)}`,
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}
