import { connect } from "tidelock";
import { visit } from "./visit.js";

onmessage = async ({ data }) => postMessage(await visit(connect, data));
