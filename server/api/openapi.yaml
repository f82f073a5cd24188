openapi: 3.1.0
info: {title: Warren management API, version: "1"}
paths: {}
