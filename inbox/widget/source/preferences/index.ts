// widget-preferences.js. It gives the view to the element, whichever script has defined that.
import "./element.js";

import type { MessagesPreferences } from "./element.js";
import { View } from "./view.js";

(customElements.get("messages-preferences") as typeof MessagesPreferences).View ??= View;
