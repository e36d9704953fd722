// The resolver for OpenAPI 3.1 walks the whole file at every click, for seconds. That for 3.0 follows only the
// references at hand, and all of ours are plain local ones.
const quickReferences = ({ fn: { resolveSubtree } }) => ({
  fn: { resolveSubtree: (specification, ...rest) => resolveSubtree({ ...specification, openapi: "3.0.3" }, ...rest) },
});

// Swagger UI's own filter looks only at the names of tags, and leaves them closed.
const search = ({ React }) => ({
  fn: {
    opsFilter(tags, phrase) {
      const words = phrase.toLowerCase().split(/\s+/);
      const matches = (each) => {
        const text = `${each.get("path")} ${each.getIn(["operation", "description"])}`.toLowerCase();
        return words.every((word) => text.includes(word));
      };
      return tags
        .map((tag) => tag.update("operations", (operations) => operations.filter(matches)))
        .filter((tag) => tag.get("operations").size);
    },
  },
  wrapComponents: {
    FilterContainer: () => ({ layoutActions }) =>
      React.createElement(
        "div",
        { className: "wrapper" },
        React.createElement("input", {
          type: "search",
          id: "search",
          placeholder: "Search the operations",
          "aria-label": "Search the operations",
          onChange: ({ target }) => layoutActions.updateFilter(target.value),
        }),
      ),
    OperationTag: (Tag) => (props) => {
      const isSearching = Boolean(props.layoutSelectors.currentFilter());
      const getConfigs = () => ({ ...props.getConfigs(), docExpansion: isSearching ? "list" : "none" });
      return React.createElement(Tag, { ...props, getConfigs });
    },
  },
});

// A copied command ends up in tickets and chats.
const hiddenKey = ({ React }) => ({
  wrapComponents: {
    curl: (Curl) => (props) => {
      const hide = (value, name) => (name.toLowerCase() === "authorization" ? "Bearer YOUR_API_KEY" : value);
      const request = props.request.update("headers", (headers) => headers?.map(hide));
      return React.createElement(Curl, { ...props, request });
    },
  },
});

// Swagger UI sends every part of a form, even those that were left empty.
function withoutEmptyParts(request) {
  if (request.body instanceof FormData) {
    for (const [name, value] of [...request.body]) {
      if (value === "") request.body.delete(name);
    }
  }
  return request;
}

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#explorer",
  plugins: [quickReferences, search, hiddenKey],
  requestInterceptor: withoutEmptyParts,
  deepLinking: true,
  docExpansion: "none",
  defaultModelsExpandDepth: -1,
  tryItOutEnabled: true,
  validatorUrl: null,
});
