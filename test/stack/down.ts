/** `make down` */
import { erase } from "./daemon.ts";
import { LOCAL } from "./local.ts";
import { LocalPostgres } from "./postgres.ts";

await new LocalPostgres(LOCAL).erase();
await erase(LOCAL);
console.log("The stack is down, and its data erased.");
