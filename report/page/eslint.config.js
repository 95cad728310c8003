import js from "@eslint/js";

export default [
    js.configs.recommended,
    {
        rules: {
            // tsc knows each environment's names.
            "no-undef": "off",
            "no-restricted-properties": [
                "error",
                ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
                    property,
                    message: "Names and source text from the program must stay text.",
                })),
            ],
        },
    },
];
