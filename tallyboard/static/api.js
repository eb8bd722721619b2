// Renders the API reference with Swagger UI, whose dark theme is enabled by the `dark-mode` class.

const darkQuery = matchMedia("(prefers-color-scheme: dark)");
const syncColorScheme = () => document.documentElement.classList.toggle("dark-mode", darkQuery.matches);
darkQuery.addEventListener("change", syncColorScheme);
syncColorScheme();

const domNode = document.getElementById("swagger-ui");
SwaggerUIBundle({ domNode, url: domNode.dataset.schema, deepLinking: true });
