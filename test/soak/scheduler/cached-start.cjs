// Starting is most of what a kill costs. A process that is killed saves nothing at its exit, so a timer does.
const { save, useForRequire } = require("../../support/code-cache.cjs");

useForRequire();
setInterval(save, 1000).unref();
