prompts: ["{{question}}"]
providers:
  - {id: "openai:chat:agent", config: {apiBaseUrl: "{{env.MODEL_URL}}", apiKey: none}}
defaultTest:
  options:
    provider: {id: "openai:chat:judge", config: {apiBaseUrl: "{{env.MODEL_URL}}", apiKey: none}}
  assert:
    - {type: llm-rubric, value: "{{rubric}}"}
tests: file://questions.csv
