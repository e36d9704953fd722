// The resolver for OpenAPI 3.1 walks the whole file at every click, for seconds. That for 3.0 follows only the
// references at hand, and all of ours are plain local ones.
const quickReferences = ({ fn: { resolveSubtree } }) => ({
  fn: { resolveSubtree: (specification, ...rest) => resolveSubtree({ ...specification, openapi: "3.0.3" }, ...rest) },
});

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#explorer",
  plugins: [quickReferences],
  deepLinking: true,
  docExpansion: "none",
  defaultModelsExpandDepth: -1,
  tryItOutEnabled: true,
  validatorUrl: null,
});
