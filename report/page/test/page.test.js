// Opens real reports in headless Chromium. FLATJVM names the binary, and CHROMIUM a browser that is not on the PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const project = fileURLToPath(new URL("../../..", import.meta.url));
const flatjvm = resolve(project, process.env.FLATJVM ?? "target/checked/flatjvm");
const folder = mkdtempSync(join(tmpdir(), "flatjvm page "));

/** @param {string} program @param {string[]} words */
const execute = (program, ...words) =>
    execFileSync(program, words, { cwd: project, encoding: "utf8", stdio: "pipe" }).trim();

const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execute("sh", "-c", "command -v chromium"),
});
after(async () => {
    await browser.close();
    rmSync(folder, { recursive: true });
});

const report = join(folder, "LateNull.html");
const javac = join(execute(flatjvm, "--print-jdk"), "bin/javac");
execute(javac, "-sourcepath", "vm/java", "-d", folder, "tests/programs/values/LateNull.java");
execute(flatjvm, "-Xbatch", "--profile", report, "-cp", folder, "LateNull");

/** Fails the test on a script error, or on a request for anything but the file. @param {import("node:test").TestContext} context @param {string} file */
async function open(context, file) {
    const page = await browser.newPage();
    /** @type {string[]} */
    const problems = [];
    const url = pathToFileURL(file).href;
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (request) => request.url() === url || problems.push(request.url()));
    context.after(() => assert.deepEqual(problems, []));
    await page.goto(url);
    return page;
}

/** @param {string} name @param {object[]} events */
function reportOf(name, events) {
    const log = join(folder, `${name}.jsonl`);
    const lines = [{ event: "start", format: 1 }, ...events].map((event, index) =>
        JSON.stringify({ micros: 1000 * index, ...event }),
    );
    writeFileSync(log, lines.join("\n") + "\n");
    execute(flatjvm, "--source-path", folder, "--report", log);
    return join(folder, `${name}.html`);
}

test("each of the four nulls leads to its line, and to the code before and after", async (context) => {
    const page = await open(context, report);
    await page.getByRole("link", { name: "Deoptimizations" }).click();
    const nulls = {
        byArgument: "effects++;",
        make: "return i < 0 ? null : new Point(i, 1);",
        byField: "return h.point.y();",
        byElement: "for (Point p : points) partial += p.x();",
    };
    for (const [method, line] of Object.entries(nulls)) {
        await page
            .locator(".sites a", { hasText: `LateNull.${method}` })
            .first()
            .click();
        await page.locator("h2", { hasText: `LateNull.${method}` }).waitFor();
        assert.ok((await page.locator(".row.marked").first().innerText()).includes(line), method);
        for (const side of [".before", ".after"])
            assert.match(await page.locator(`${side} .listing`).innerText(), /ret$/m);
        await page.getByRole("button", { name: "IR" }).click();
        for (const side of [".before", ".after"])
            assert.match(await page.locator(`${side} .listing`).innerText(), /Return/);
    }
});

test("deoptimizations can be filtered", async (context) => {
    const page = await open(context, report);
    await page.getByRole("link", { name: "Deoptimizations" }).click();
    await page.getByLabel("Reason").selectOption("null_value");
    await page.getByPlaceholder("Method or file").fill("byfield");
    assert.deepEqual(await page.locator(".sites a b").allInnerTexts(), ["LateNull.byField"]);
});

test("a method's source is linked to its bytecode and its assembly", async (context) => {
    const page = await open(context, report);
    await page.getByRole("link", { name: "Methods" }).click();
    await page.getByPlaceholder("Find a method").fill("byElement");
    await page.getByRole("link", { name: "LateNull.byElement" }).click();
    await page.locator(".row", { hasText: "partial += p.x()" }).first().click();
    const marked = (await page.locator(".row.marked").allInnerTexts()).join("\n");
    for (const expected of [/aaload.*null seen/, /loop: \d+ iterations/, /[0-9a-f]{4}\s*cmp /])
        assert.match(marked, expected);
    const views = {
        Inlining: "LateNull.Point.x",
        Loops: "Checks as built",
        "Guards, allocations": "Guard",
        "Compile time": "allocate",
    };
    for (const [view, expected] of Object.entries(views)) {
        await page.getByRole("button", { name: view }).click();
        assert.ok((await page.locator("table").last().innerText()).includes(expected), view);
    }
});

test("a flat field is drawn inside its holder", async (context) => {
    const page = await open(context, report);
    await page.getByRole("link", { name: "Value layouts" }).click();
    assert.match(
        await page.locator(".card", { hasText: "LateNull$Holder" }).locator(".bytes").innerText(),
        /header.*point\.x.*point\.y.*∅/s,
    );
});

test("a window of the timeline has a flame graph of its own", async (context) => {
    const methods = ["early", "late"].map((name) => ({ method: `Main.${name}`, descriptor: "()V" }));
    const stacks = [
        [null, 0, 1, "interpreted"],
        [null, 1, 2, "compiled"],
    ];
    const samples = [
        { at: 10_000, cpu_micros: 4000, activity: "loading", stack: 0 },
        { at: 90_000, cpu_micros: 4000, activity: "compiled", stack: 1 },
    ];
    const page = await open(
        context,
        reportOf("window", [{ event: "samples", micros: 100_000, methods, stacks, threads: ["main"], samples }]),
    );
    const frames = () => page.locator(".flame > div > div").allInnerTexts();
    assert.deepEqual(await frames(), ["all threads", "main", "Main.early", "Main.late"]);
    const plot = await page.locator(".plot").boundingBox();
    assert.ok(plot);
    await page.mouse.move(plot.x + 1, plot.y + 5);
    await page.mouse.down();
    await page.mouse.move(plot.x + plot.width / 2, plot.y + 5);
    await page.mouse.up();
    assert.deepEqual(await frames(), ["all threads", "main", "Main.early"]);
    assert.match(await page.locator(".breakdown tbody").innerText(), /^loading classes\s+4 ms\s+100.0%$/);
    assert.match(await page.locator(".notice").innerText(), /still running/);
});

test("names and source text stay text", async (context) => {
    const markup = "<!--<script></script><img src=x onerror=alert(1)>";
    writeFileSync(join(folder, "Größe.java"), `class Größe {\r\n    String s = "${markup}";\r\n}\r\n`);
    const method = `Größe.${markup}`;
    const file = reportOf("markup", [
        { event: "launch", command: markup },
        {
            event: "compile",
            id: 1,
            method,
            descriptor: "()V",
            osr_bci: null,
            compile_micros: 1,
            bytecodes: 1,
            loops: [],
        },
        {
            event: "deopt",
            compile_id: 1,
            method,
            bci: 0,
            file: "Größe.java",
            line: 2,
            reason: "null_value",
            actual: markup,
        },
    ]);
    assert.ok(!readFileSync(file, "utf8").includes("<img"));
    const page = await open(context, file);
    for (const tab of ["Methods", "Overview", "Deoptimizations"]) {
        await page.getByRole("link", { name: tab, exact: true }).click();
        await page.locator("nav .chosen", { hasText: tab }).waitFor();
        assert.ok((await page.locator("main").innerText()).includes(markup), tab);
        assert.equal(await page.locator("img").count(), 0);
    }
    assert.ok((await page.locator(".row.marked").innerText()).endsWith(`String s = "${markup}";`));
});
