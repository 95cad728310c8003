// The run, and the questions that several views ask of it.

import { duration, el } from "#dom";

const parse = (/** @type {string} */ id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

/** @type {Extras} */
export const extras = parse("extras");
/** @type {Run & Pick<Extras, "samples">} */
export const run = { ...parse("run"), samples: extras.samples };
/** The words for each activity, in the order of the legend. */
export const activities = new Map(extras.activities);

/** @param {number} method @returns {MethodDetails | null} */
export const detailsOf = (method) => parse(`method-${method}`);

/** @param {number} compilation */
export function contentsOf(compilation) {
    const { method } = run.compilations[compilation];
    return detailsOf(method)?.compilations[run.methods[method].compilations.indexOf(compilation)];
}

/** @param {Contents} contents @param {Place} place @returns {Line} */
export const lineOf = (contents, place) => ({ method: contents.frames[place.frame], line: place.line });

/** @param {Line} place @returns {string | undefined} */
export const sourceOf = ({ method, line }) => extras.files[extras.file_of[method]]?.[line ?? 0];

/** @param {number} at */
export const moment = (at) => duration(Math.max(0, at - run.start));

/** @param {Line} place */
export function fileAndLine({ method, line }) {
    const { file } = run.methods[method];
    if (line === null) return "";
    return file ? `${file}:${line}` : `line ${line}`;
}

/** @param {Line} place @param {number | string} compilation */
export const urlOf = ({ method, line }, compilation = "") => `#method/${method}/${line ?? ""}/${compilation}`;

/** @param {number} method @param {number | null} line */
export function link(method, line = null) {
    const { label, name, descriptor } = run.methods[method];
    const where = fileAndLine({ method, line });
    return el(
        "a",
        { href: urlOf({ method, line }), title: name + descriptor },
        label,
        where && el("span", "where", ` ${where}`),
    );
}

/** @param {number} index */
export function compilationLink(index) {
    const { id, method } = run.compilations[index];
    return el("a", { href: urlOf({ method, line: null }, index) }, `${run.methods[method].label} #${id}`);
}

/** @template K @param {Map<K, number>} totals @param {K} key @param {number} amount */
export const add = (totals, key, amount) => totals.set(key, (totals.get(key) ?? 0) + amount);

/** @param {Sample[]} samples */
export const cpuOf = (samples) => samples.reduce((sum, sample) => sum + sample.cpu_micros, 0);

/** @param {Iterable<number>} deopts */
export const countOf = (deopts) => [...deopts].reduce((sum, index) => sum + run.deopts[index].count, 0);

/** @template T, K @param {Iterable<T>} items @param {(item: T) => K} keyOf */
export function groups(items, keyOf) {
    /** @type {Map<K, T[]>} */
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        if (!groups.get(key)?.push(item)) groups.set(key, [item]);
    }
    return groups;
}

/** The samples in each method itself. A collection is no fault of the method that started it. @param {Sample[]} samples */
export function ownSamples(samples) {
    const inJava = samples.filter((sample) => sample.stack !== null && sample.activity !== "collecting");
    return groups(inJava, (sample) => run.stacks[sample.stack ?? 0][1]);
}

/** In the order of the legend. @param {Sample[]} samples @returns {[string, number][]} */
export function byActivity(samples) {
    const grouped = groups(samples, (sample) => sample.activity);
    return [...activities.keys()].map((activity) => [activity, cpuOf(grouped.get(activity) ?? [])]);
}

/** A bar that is divided by activity. @param {Sample[]} samples @param {number} whole The time that fills it. */
export function activityBar(samples, whole) {
    const part = (/** @type {[string, number]} */ [activity, micros]) =>
        micros > 0 &&
        el("i", {
            className: activity,
            style: `width: ${(100 * micros) / whole}%`,
            title: `${activities.get(activity)}: ${duration(micros)}`,
        });
    return el("div", "bar", byActivity(samples).map(part));
}
