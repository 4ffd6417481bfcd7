// Loads the page again every data-live seconds, and swaps in the parts that have changed.
"use strict";

const parts = (page) => [...page.querySelectorAll("[data-live]")];
const served = new Map(parts(document).map((part) => [part.id, part.outerHTML]));

async function refresh() {
  const answer = await fetch(parts(document)[0].dataset.from ?? location.href);
  if (answer.redirected) return location.assign(answer.url);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const focused = document.activeElement.id;
  for (const part of parts(page).filter((each) => served.get(each.id) !== each.outerHTML)) {
    const old = document.getElementById(part.id);
    served.set(part.id, part.outerHTML);
    old.dataset.live = part.dataset.live;
    old.replaceChildren(...part.childNodes);
  }
  if (focused) document.getElementById(focused)?.focus();
}

function later() {
  const seconds = Number(parts(document)[0]?.dataset.live);
  if (seconds) setTimeout(() => (document.hidden ? later() : refresh().then(later, later)), seconds * 1000);
}

later();
