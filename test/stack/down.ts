/** `make down` */
import { erase } from "./daemon.ts";
import { LOCAL } from "./local.ts";

await erase(LOCAL);
console.log("The stack is down, and its data erased.");
