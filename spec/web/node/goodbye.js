import { finish, join, token } from "./support.js";

finish(await join({ token }));
