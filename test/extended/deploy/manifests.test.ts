import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { Process, scratchFolder } from "../../framework/processes.js";
import { find, render, run, tool } from "./support/tools.js";

const isOperators = ({ apiVersion }) => apiVersion.startsWith("monitoring.coreos.com/");

async function validate(manifests) {
  const file = join(scratchFolder(), "manifests.yaml");
  const builtIn = manifests.filter((each) => !isOperators(each));
  writeFileSync(file, builtIn.map((each) => stringify(each, { version: "1.1" })).join("---\n"));
  const flags = ["--strict", "--quiet", "-k1.28", "-k1.34"];
  const check = new Process(tool("python/bin/kubernetes-validate"), [...flags, file]);
  // A kind without a schema is only a warning, so the output counts too.
  return { code: await check.exited, output: check.output };
}

const selects = (selector, { metadata }) =>
  Object.entries(selector).every(([label, value]) => metadata.labels?.[label] === value);

/** The pods that the workloads make, with one standing for a Deployment's. */
function podsOf(manifests) {
  return manifests
    .filter(({ spec }) => spec?.template)
    .flatMap(({ kind, metadata, spec: { template, replicas } }) => {
      if (kind === "Deployment") return [template];
      return Array.from({ length: replicas }, (_, index) => {
        const name = { "statefulset.kubernetes.io/pod-name": `${metadata.name}-${index}` };
        return { ...template, metadata: { labels: { ...template.metadata.labels, ...name } } };
      });
    });
}

const portOf = (pod, name) =>
  pod.spec.containers.flatMap(({ ports }) => ports).find((port) => port.name === name)?.containerPort;

describe.each(["sentinel", "own-redis"])("the %s overlay", (overlay) => {
  const manifests = render(overlay);
  const ofKind = (kind) => manifests.filter((each) => each.kind === kind);
  const pods = podsOf(manifests);
  const gateway = find(manifests, "Deployment", "fenceline").spec.template;

  test("is valid under the schemas of Kubernetes", async () => {
    expect(await validate(manifests)).toEqual({ code: 0, output: "" });
  });

  test("links every alert to its entry at the one address of the runbook", () => {
    const { url } = parse(readFileSync("deploy/kubernetes/monitoring/runbook.yaml", "utf8")).data;
    const rules = find(manifests, "PrometheusRule", "fenceline").spec.groups.flatMap(({ rules }) => rules);
    expect(rules.map(({ annotations }) => annotations.runbook_url)).toEqual(
      rules.map(({ alert }) => `${url}#${alert.toLowerCase()}`),
    );
    expect(find(manifests, "ConfigMap", "fenceline-runbook")).toBeUndefined();
  });

  test("has no Secret in it, and no password or token as a plain value", () => {
    expect(ofKind("Secret")).toEqual([]);
    const variables = pods.flatMap(({ spec }) => spec.containers).flatMap(({ env }) => env);
    const plain = variables.filter(
      ({ name, value }) => /TOKEN|PASSWORD/.test(name) && /^[^$]/.test(value ?? ""),
    );
    expect(plain).toEqual([]);
  });

  test("gives every pod resources, a spread, one disruption budget and no privileges", () => {
    for (const pod of pods) {
      expect(pod.spec.securityContext.runAsNonRoot).toBe(true);
      expect(
        pod.spec.topologySpreadConstraints.map((each) => selects(each.labelSelector.matchLabels, pod)),
      ).toEqual([true, true]);
      const budgets = ofKind("PodDisruptionBudget").filter(({ spec }) =>
        selects(spec.selector.matchLabels, pod),
      );
      expect(budgets).toHaveLength(1);
      for (const container of pod.spec.containers) {
        expect(container).toMatchObject({
          resources: { requests: { cpu: expect.any(String) }, limits: { memory: expect.any(String) } },
          securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false },
        });
      }
    }
  });

  test("keeps at least two gateways through a scale-down and an eviction", () => {
    const { scaleTargetRef, minReplicas } = find(manifests, "HorizontalPodAutoscaler", "fenceline").spec;
    expect(find(manifests, scaleTargetRef.kind, scaleTargetRef.name).spec.template).toBe(gateway);
    const { maxUnavailable } = find(manifests, "PodDisruptionBudget", "fenceline").spec;
    expect(minReplicas - maxUnavailable).toBeGreaterThanOrEqual(2);
  });

  test("leads every Service to pods that have its ports, and that a network policy opens them on", () => {
    for (const { metadata, spec } of ofKind("Service")) {
      const selected = pods.filter((pod) => selects(spec.selector, pod));
      expect(selected, metadata.name).not.toEqual([]);
      for (const pod of selected) {
        const open = ofKind("NetworkPolicy")
          .filter((policy) => selects(policy.spec.podSelector.matchLabels, pod))
          .flatMap((policy) => policy.spec.ingress ?? [])
          .flatMap(({ ports }) => ports.map(({ port }) => port));
        for (const { targetPort } of spec.ports ?? []) expect(open).toContain(portOf(pod, targetPort));
      }
    }
  });

  test("has each gateway scraped once, under the job name that the alerts expect", () => {
    const { selector, endpoints, jobLabel } = find(manifests, "ServiceMonitor", "fenceline").spec;
    const scraped = ofKind("Service")
      .filter((service) => selects(selector.matchLabels, service))
      .flatMap(({ metadata, spec }) =>
        spec.ports
          .filter(({ name }) => name === endpoints[0].port)
          .map(({ targetPort }) => [metadata.labels[jobLabel], portOf(gateway, targetPort)]),
      );
    expect(scraped).toEqual([["fenceline", 9464]]);
  });
});

test("the schemas refuse a misspelt field", async () => {
  const deployment = find(render("own-redis"), "Deployment", "fenceline");
  deployment.spec.template.spec.containers[0].livenesProbe = {};
  expect(await validate([deployment])).toEqual({ code: 1, output: expect.stringContaining("livenesProbe") });
});

// In one process, since the models take seconds to load.
test("the Prometheus Operator's models accept its resources, and refuse a misspelt field", () => {
  const resources = ["sentinel", "own-redis"].flatMap(render).filter(isOperators);
  const misspelt = structuredClone(find(resources, "ServiceMonitor", "fenceline"));
  misspelt.spec.endpoints[0].intervall = "1s";
  const script = `
import json, sys
from cloudcoil.models.prometheus_operator import v1
for each in json.load(sys.stdin):
    try: print(getattr(v1, each["kind"]).model_validate(each, extra="forbid").kind)
    except ValueError as error: print(error.errors()[0]["loc"][-1])`;
  const output = run(tool("python/bin/python"), ["-c", script], {
    input: JSON.stringify([...resources, misspelt]),
  });
  const kinds = ["PrometheusRule", "ServiceMonitor"];
  expect(output.trim().split("\n")).toEqual([...kinds, ...kinds, "intervall"]);
});
