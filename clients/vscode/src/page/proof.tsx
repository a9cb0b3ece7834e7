/** A proof: the daemon's line for it, and what lies behind that. */

import type { Proof, Review } from "../protocol";
import { counted } from "../format";
import { PROOFS } from "../looks";
import { act } from "./host";
import { Button, Mark, Section } from "./components";

/** Whether the text has the proof's line already, or why there is no proof. */
export const tells = (text: string, { level, reason, summary }: Proof) =>
  text.includes(level === "unknown" ? (reason ?? summary) : summary);

export const ProofLine = ({ proof }: { proof: Proof }) => (
  <div class="item">
    <Mark look={PROOFS[proof.level]} />
    <p>{proof.summary}</p>
  </div>
);

export function ProofDetails({ review, proof }: { review: Review; proof: Proof }) {
  const { tests, unrun, survivors, mutantsTried } = proof;
  const { id: reviewId, cwd } = review;
  const link = (path: string, line: number, endLine = line) => (
    <Button
      key={`${path}:${line}`}
      kind="link"
      onClick={() => act({ do: "file", cwd, path, line, reviewId })}
    >
      {endLine > line ? `${path}:${line}-${endLine}` : `${path}:${line}`}
    </Button>
  );
  return (
    <>
      {tests.length > 0 && (
        <Section title="Tests that fail without the change">
          <p class="files">
            {tests.map((test) => (
              <code key={test}>{test}</code>
            ))}
          </p>
        </Section>
      )}
      {unrun.length > 0 && (
        <Section title="Changed lines that nothing ran">
          <p class="files">{unrun.map(({ path, line, endLine }) => link(path, line, endLine))}</p>
        </Section>
      )}
      {survivors.length > 0 && (
        <Section title={`Of ${counted(mutantsTried, "mutant")}, no test noticed`}>
          {survivors.map(({ path, line, description }, index) => (
            <p key={index} class="meta">
              {link(path, line)}
              <span>{description}</span>
            </p>
          ))}
        </Section>
      )}
    </>
  );
}
