import { test } from "node:test";
import { median } from "../bench/report.ts";
import { predictionErrors, readTraces } from "../bench/traces.ts";
import { assert } from "./rig/index.ts";

test("the size after each recorded compaction is predicted within 5%, in the median", () => {
  const errors = readTraces().flatMap(predictionErrors);
  assert.ok(errors.length >= 10 && median(errors) <= 0.05, String(errors));
});
