const pending = [];
let file;

/** Undefined outside Mocha. */
export function currentTestFile() {
  return file;
}

/** Runs `dispose` when the current test ends, newest first. */
export function afterTest(dispose) {
  pending.push(dispose);
}

export const mochaHooks = {
  beforeEach() {
    file = this.currentTest.file;
  },
  async afterEach() {
    const failures = [];
    // One failure must not leave the rest open, or the run would never exit.
    while (pending.length > 0)
      await Promise.resolve()
        .then(pending.pop())
        .catch((error) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  },
};
