// Loaded by every page.

import { localiseTimes } from "./times.js";

localiseTimes(document);
