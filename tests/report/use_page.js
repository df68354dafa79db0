// Uses the page as a reader would, and writes what it found to Firefox's standard output.
(async () => {
  const found = { faults: [], files: {} }, one = (selector) => document.querySelector(selector);
  const finish = () => dump(`\nFOUND ${JSON.stringify(found)}\n`);
  const fail = (fault) => (found.faults.push(String(fault)), finish());
  // That notice is no error: Bokeh lays a plot out over two frames.
  addEventListener("error", (event) => event.message.startsWith("ResizeObserver loop") || fail(event.message));
  addEventListener("unhandledrejection", (event) => fail(event.reason));
  addEventListener("securitypolicyviolation", (event) => fail(event.blockedURI));
  const until = async (test) => {
    while (!test()) await new Promise((done) => setTimeout(done, 20));
  };
  const settle = () => until(() => one("body[data-ready]:not(:has([aria-busy=true]))"));
  const press = (selector, text) => [...document.querySelectorAll(selector)].find((each) => each.textContent === text).click();

  // What would be downloaded is kept instead.
  let blob;
  URL.createObjectURL = (made) => ((blob = made), "#");
  HTMLAnchorElement.prototype.click = function () {
    const reader = new FileReader();
    reader.onload = () => (found.files[this.download] = reader.result.split(",")[1]);
    reader.readAsDataURL(blob);
  };
  const save = (selector, name) => (press(`${selector} button`, name.slice(-3).toUpperCase()), until(() => found.files[name]));

  await settle();
  press("#runs bdi", "m12");
  await settle();
  press("#years button", "2002");
  found.span = [one("#from").value, one("#to").value];
  one("#search").value = "m1";
  one("#search").dispatchEvent(new Event("input"));
  await save("#figure-closer_series", "closer_series.svg");
  await save("#figure-closer_series", "closer_series.png");
  await save("#figure-gaps", "gaps.png");
  await save(".scroll:has(#scores) + .tools", "scores.csv");
  await save(".scroll:has(#runs) + .tools", "runs.csv");
  found.marks = document.querySelectorAll("#figure-gaps .marked").length;
  found.overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth;
  finish();
})();
