framework:
    test: true

services:
    Fenceline\LockClient: { arguments: ['127.0.0.1:0'] }
    uses_the_client: { class: ArrayObject, public: true, arguments: [['@Fenceline\LockClient']] }
