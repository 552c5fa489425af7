// A single-page application for the mirror benchmark, which writes public/data and public/pictures.
import { Suspense, lazy, use } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Link, Route, Routes } from "react-router";
import "./style.css";

const Entry = lazy(() => import("./Entry.jsx"));
const titles = fetch("/data/titles.json").then((response) => response.json());

function Contents() {
  return use(titles).map((title, number) => (
    <p key={number}><Link to={`/entries/${number}`}>{title}</Link></p>
  ));
}

createRoot(document.getElementById("root")).render(
  <BrowserRouter>
    <header><Link to="/">Field guide</Link></header>
    <Suspense>
      <Routes>
        <Route index element={<Contents />} />
        <Route path="entries/:number" element={<Entry />} />
      </Routes>
    </Suspense>
  </BrowserRouter>,
);
