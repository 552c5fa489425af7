import { useEffect, useState } from "react";
import { useParams } from "react-router";

export default function Entry() {
  const { number } = useParams();
  const [entry, setEntry] = useState();
  useEffect(() => {
    fetch(`/data/${number}.json`).then((response) => response.json()).then(setEntry);
  }, [number]);
  return entry && (
    <main>
      <title>{entry.title}</title>
      <h1>{entry.title}</h1>
      <p>{entry.text}</p>
      <img loading="lazy" src={`/pictures/${number}.svg`} alt="" />
    </main>
  );
}
