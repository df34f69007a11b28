// The server writes times in UTC. Readers get them in their own zone.

const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const day = { month: "short", day: "numeric" };
const format = (options) => new Intl.DateTimeFormat(undefined, options);
const formats = {
  short: format({ ...day, ...clock }),
  full: format({ ...day, ...clock, year: "numeric", second: "2-digit", timeZoneName: "short" }),
  date: format({ ...day, year: "numeric" }),
};

export function localiseTimes(root) {
  const thisYear = new Date().getFullYear();
  for (const element of root.querySelectorAll("time[data-style]")) {
    const time = new Date(element.dateTime);
    const style = element.dataset.style;
    element.textContent = formats[style === "short" && time.getFullYear() !== thisYear ? "date" : style].format(time);
    element.title = formats.full.format(time);
  }
}

/** The reader's wall clock, without a zone: what Plotly and datetime-local inputs take. */
export function wallClock(instant) {
  const time = new Date(instant);
  return new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
