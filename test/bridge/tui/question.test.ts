import assert from "node:assert/strict";
import { stripVTControlCharacters } from "node:util";
import { Question } from "../../../bridge/tui/input/question.ts";
import { until } from "../../support/until.ts";

const [ENTER, DOWN] = ["\r", "\u001b[B"];

function ask({ draft = false } = {}) {
  const rule = { kind: "command", pattern: "make *" };
  const request = { approval_id: "a1", summary: "make", cause: "It runs.", offers: { allow: [rule], deny: [rule] } };
  const answers = [];
  const question = new Question(request, { hasDraft: () => draft, redraw() {}, answer: (one) => answers.push(one) });
  const ready = () => until(() => stripVTControlCharacters(question.render(80).join()).includes("Enter confirms"));
  return { question, answers, ready };
}

describe("an approval prompt", () => {
  it("takes no Enter that comes as it appears, or right behind other typing", async () => {
    const { question, answers, ready } = ask();
    question.take(ENTER);
    await ready();
    assert.equal(question.take("y"), false);
    question.take(ENTER);
    assert.deepEqual(answers, []);
  });

  it("leaves Enter to a draft, and takes none right behind a Tab", () => {
    const { question, answers } = ask({ draft: true });
    assert.equal(question.take(ENTER), false);
    question.take("\t");
    question.take(ENTER);
    assert.deepEqual(answers, []);
  });

  it("offers every choice", async () => {
    const { question, answers, ready } = ask();
    await ready();
    for (let choice = 0; choice < 5; choice++) for (const key of [ENTER, DOWN]) question.take(key);
    assert.deepEqual(
      answers.map(({ decision, scope }) => `${decision} ${scope}`),
      ["allow once", "allow session", "allow always", "deny once", "deny always"],
    );
  });
});
