// Opens a page of the console. A link brings only the cookie, which is not enough, so this asks again with the page key.
// It blocks and writes into the open document, so that focus, anchors and scrolling work as if the page had been served.

const request = new XMLHttpRequest();
request.open("GET", location.href, false);
request.setRequestHeader("accept", "text/html");
request.setRequestHeader("x-confer-page-key", localStorage.getItem("page-key") ?? "none");
request.send();

if (request.responseURL !== location.href.split("#")[0]) {
  location.replace(request.responseURL);
} else if (request.getResponseHeader("content-type")?.startsWith("text/html")) {
  document.write(request.responseText);
} else {
  document.write("<pre></pre>");
  document.querySelector("pre").textContent = request.responseText;
}
