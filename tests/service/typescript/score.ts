import createClient from "openapi-fetch";
import type { paths } from "./scoreline.js";

declare const process: { argv: string[] };

const client = createClient<paths>({ baseUrl: process.argv[2] });
const columns = { y_true: [0, 0, 1, 1], y_score: [0.1, 0.4, 0.35, 0.8] };

const one = await client.POST("/v1/metrics/roc_auc", { body: columns });
const many = await client.POST("/v1/evaluate/classification", {
  body: { ...columns, metrics: ["accuracy", { name: "fbeta", beta: 2, key: "f2" }] },
});
const refused = await client.POST("/v1/metrics/roc_auc", { body: { ...columns, y_score: [0.5] } });

const area: number | null | undefined = one.data?.value;
const code: string | undefined = refused.error?.code;
// @ts-expect-error The types are real ones, so a reply's value is no string.
const mistyped: string | undefined = one.data?.value;

console.log(JSON.stringify({ area, f2: many.data?.metrics.f2?.value, code }));
