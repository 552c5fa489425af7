fetch("sightings.json")
  .then((response) => response.json())
  .then((birds) => {
    document.getElementById("app").innerHTML =
      `<p>Seen today: ${birds.join(", ")}.</p><p><a href="counting.html">How we count</a></p>`;
  });
