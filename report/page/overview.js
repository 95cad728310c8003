// The first view: findings, and where the time of a chosen window went.

import { activities, byActivity, cpuOf, extras, link, moment, ownSamples, run, sourceOf } from "#data";
import { card, count, duration, el, empty, fill, hint, percent } from "#dom";
import { flameGraph, tierLegend } from "#flame";
import { methodTable } from "#methods";
import { timeline } from "#timeline";

const HOTTEST = 10;
const WHOLE_RUN = { from: run.start, to: Math.max(run.end, run.start + 1) };
let chosen = WHOLE_RUN;

export function overview() {
    const body = el("div", "");
    const choose = (/** @type {Span} */ span) => fill(body, windowView((chosen = span), choose));
    choose(chosen);
    return [extras.findings.length > 0 && card("Findings", el("div", "findings", extras.findings.map(finding))), body];
}

/** @param {Extras["findings"][number]} finding */
function finding({ title, place, detail, remedy }) {
    const source = place && sourceOf(place)?.trim();
    const isThere = (/** @type {Deopt} */ deopt) =>
        deopt.place.method === place?.method && deopt.place.line === place.line;
    const deopt = run.deopts.findIndex(isThere);
    return el(
        "article",
        "",
        el("h3", "", title),
        place && el("p", "", link(place.method, place.line), source && el("code", "", source)),
        el("p", "", detail, deopt >= 0 && [" ", el("a", { href: `#deopts/${deopt}` }, "See the deoptimization")]),
        el("p", "", el("b", "", "Remedy: "), remedy),
    );
}

/** @param {Span} span @param {(span: Span) => void} choose */
function windowView(span, choose) {
    const samples = run.samples.filter((sample) => sample.at >= span.from && sample.at <= span.to);
    const reset = span !== WHOLE_RUN && el("button", { onclick: () => choose(WHOLE_RUN) }, "Whole run");
    const advice = reset ? `${moment(span.from)} to ${moment(span.to)}` : "Drag to choose a window of time";
    const time = card(
        ["Timeline", hint(advice), reset],
        el("div", "timed", timeline(span, samples, choose), breakdown(samples)),
    );
    const inProgram = samples.filter((sample) => sample.activity !== "compiling");
    if (inProgram.length === 0) return time;
    const own = ownSamples(samples);
    const hottest = [...own].map(([method, samples]) => [method, cpuOf(samples)]).sort((a, b) => b[1] - a[1]);
    return [
        time,
        card(
            ["Flame graph", hint("Callers above callees. Click to zoom, double-click to open"), tierLegend()],
            flameGraph(inProgram),
        ),
        card(
            "Hottest methods",
            methodTable(
                hottest.slice(0, HOTTEST).map(([method]) => method),
                own,
                cpuOf(samples),
            ),
        ),
    ];
}

/** @param {Sample[]} samples */
function breakdown(samples) {
    if (samples.length === 0)
        return empty(
            run.samples.length ? "No sample fell in this window." : "Run with --profile to see where the time went.",
        );
    const whole = cpuOf(samples);
    const row = (/** @type {[string, number]} */ [activity, micros]) =>
        micros > 0 &&
        el(
            "tr",
            "",
            el("td", "", el("i", `swatch ${activity}`), activities.get(activity)),
            el("td", "number", duration(micros)),
            el("td", "number", el("b", "", percent(micros, whole))),
        );
    const caption = el("caption", "", `${duration(whole)} of processor time, ${count(samples.length, "sample")}`);
    return el("table", "breakdown", caption, el("tbody", "", byActivity(samples).map(row)));
}
