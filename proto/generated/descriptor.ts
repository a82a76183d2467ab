// Original file: proto/fenceline/v1/lock_service.proto

export const descriptor: object = {
  "nested": {
    "fenceline": {
      "nested": {
        "v1": {
          "options": {
            "csharp_namespace": "Fenceline.V1",
            "go_package": "fenceline.dev/client/go/fencelinev1",
            "java_multiple_files": true,
            "java_package": "dev.fenceline.v1",
            "php_metadata_namespace": "Fenceline\\V1\\Metadata",
            "php_namespace": "Fenceline\\V1"
          },
          "nested": {
            "LockService": {
              "methods": {
                "Acquire": {
                  "requestType": "AcquireRequest",
                  "responseType": "AcquireResponse"
                },
                "Renew": {
                  "requestType": "RenewRequest",
                  "responseType": "RenewResponse"
                },
                "Release": {
                  "requestType": "ReleaseRequest",
                  "responseType": "ReleaseResponse"
                },
                "Inspect": {
                  "requestType": "InspectRequest",
                  "responseType": "InspectResponse"
                },
                "Watch": {
                  "requestType": "WatchRequest",
                  "responseType": "WatchResponse"
                },
                "Top": {
                  "requestType": "TopRequest",
                  "responseType": "TopResponse"
                },
                "ListLocks": {
                  "requestType": "ListLocksRequest",
                  "responseType": "ListLocksResponse"
                },
                "ForceRelease": {
                  "requestType": "ForceReleaseRequest",
                  "responseType": "ForceReleaseResponse"
                },
                "Session": {
                  "requestType": "SessionRequest",
                  "requestStream": true,
                  "responseType": "SessionResponse",
                  "responseStream": true
                },
                "Hold": {
                  "requestType": "HoldRequest",
                  "responseType": "HoldResponse",
                  "responseStream": true
                }
              }
            },
            "Mode": {
              "values": {
                "MODE_UNSPECIFIED": 0,
                "MODE_EXCLUSIVE": 1,
                "MODE_SHARED": 2,
                "MODE_SEMAPHORE": 3
              }
            },
            "AcquireRequest": {
              "fields": {
                "name": {
                  "type": "string",
                  "id": 1
                },
                "ttlMs": {
                  "type": "uint32",
                  "id": 2
                },
                "waitMs": {
                  "type": "uint32",
                  "id": 3
                },
                "leaseToken": {
                  "type": "string",
                  "id": 4
                },
                "owner": {
                  "type": "string",
                  "id": 5
                },
                "mode": {
                  "type": "Mode",
                  "id": 6
                },
                "maxHolders": {
                  "type": "uint32",
                  "id": 7
                },
                "maxWaiters": {
                  "type": "uint32",
                  "id": 8
                },
                "replaces": {
                  "type": "int64",
                  "id": 9
                },
                "longTtlMs": {
                  "type": "uint64",
                  "id": 10
                },
                "longLived": {
                  "type": "bool",
                  "id": 11
                }
              }
            },
            "AcquireResponse": {
              "fields": {
                "leaseToken": {
                  "type": "string",
                  "id": 1
                },
                "fencingToken": {
                  "type": "int64",
                  "id": 2
                },
                "ttlMs": {
                  "type": "uint32",
                  "id": 3
                },
                "waitedMs": {
                  "type": "uint32",
                  "id": 4
                },
                "alreadyHeld": {
                  "type": "bool",
                  "id": 5
                },
                "longTtlMs": {
                  "type": "uint64",
                  "id": 6
                }
              }
            },
            "HoldRequest": {
              "fields": {
                "acquire": {
                  "type": "AcquireRequest",
                  "id": 1
                },
                "maxHoldMs": {
                  "type": "uint32",
                  "id": 2
                },
                "graceMs": {
                  "type": "uint32",
                  "id": 3
                },
                "fencingToken": {
                  "type": "int64",
                  "id": 4
                }
              }
            },
            "HoldResponse": {
              "fields": {
                "leaseToken": {
                  "type": "string",
                  "id": 1
                },
                "fencingToken": {
                  "type": "int64",
                  "id": 2
                },
                "ttlMs": {
                  "type": "uint32",
                  "id": 3
                },
                "waitedMs": {
                  "type": "uint32",
                  "id": 4
                },
                "alreadyHeld": {
                  "type": "bool",
                  "id": 5
                }
              }
            },
            "RenewRequest": {
              "fields": {
                "name": {
                  "type": "string",
                  "id": 1
                },
                "leaseToken": {
                  "type": "string",
                  "id": 2
                },
                "ttlMs": {
                  "type": "uint32",
                  "id": 3
                },
                "longTtlMs": {
                  "type": "uint64",
                  "id": 4
                }
              }
            },
            "RenewResponse": {
              "fields": {
                "fencingToken": {
                  "type": "int64",
                  "id": 1
                },
                "ttlMs": {
                  "type": "uint32",
                  "id": 2
                },
                "longTtlMs": {
                  "type": "uint64",
                  "id": 3
                }
              }
            },
            "ReleaseRequest": {
              "fields": {
                "name": {
                  "type": "string",
                  "id": 1
                },
                "leaseToken": {
                  "type": "string",
                  "id": 2
                },
                "cooldownMs": {
                  "type": "uint32",
                  "id": 3
                },
                "fencingToken": {
                  "type": "int64",
                  "id": 4
                }
              }
            },
            "ReleaseResponse": {
              "fields": {
                "released": {
                  "type": "bool",
                  "id": 1
                }
              }
            },
            "InspectRequest": {
              "fields": {
                "name": {
                  "type": "string",
                  "id": 1
                },
                "leaseToken": {
                  "type": "string",
                  "id": 2
                }
              }
            },
            "InspectResponse": {
              "fields": {
                "lock": {
                  "type": "LockInfo",
                  "id": 1
                },
                "heldByToken": {
                  "type": "bool",
                  "id": 2
                }
              }
            },
            "WatchRequest": {
              "fields": {
                "name": {
                  "type": "string",
                  "id": 1
                },
                "version": {
                  "type": "string",
                  "id": 2
                },
                "waitMs": {
                  "type": "uint32",
                  "id": 3
                }
              }
            },
            "WatchResponse": {
              "fields": {
                "lock": {
                  "type": "LockInfo",
                  "id": 1
                },
                "version": {
                  "type": "string",
                  "id": 2
                }
              }
            },
            "TopRequest": {
              "fields": {
                "prefix": {
                  "type": "string",
                  "id": 1
                },
                "limit": {
                  "type": "uint32",
                  "id": 2
                }
              }
            },
            "TopResponse": {
              "fields": {
                "locks": {
                  "rule": "repeated",
                  "type": "LockActivity",
                  "id": 1
                },
                "gateways": {
                  "type": "uint32",
                  "id": 2
                },
                "missingGateways": {
                  "type": "uint32",
                  "id": 3
                }
              }
            },
            "LockActivity": {
              "fields": {
                "name": {
                  "type": "string",
                  "id": 1
                },
                "waiters": {
                  "type": "uint32",
                  "id": 2
                },
                "waits": {
                  "type": "uint32",
                  "id": 3
                },
                "waitedMs": {
                  "type": "uint64",
                  "id": 4
                },
                "refusals": {
                  "type": "uint32",
                  "id": 5
                },
                "heldMs": {
                  "type": "uint64",
                  "id": 6
                }
              }
            },
            "ListLocksRequest": {
              "fields": {
                "prefix": {
                  "type": "string",
                  "id": 1
                },
                "pageSize": {
                  "type": "uint32",
                  "id": 2
                },
                "pageToken": {
                  "type": "string",
                  "id": 3
                }
              }
            },
            "ListLocksResponse": {
              "fields": {
                "locks": {
                  "rule": "repeated",
                  "type": "LockInfo",
                  "id": 1
                },
                "nextPageToken": {
                  "type": "string",
                  "id": 2
                }
              }
            },
            "ForceReleaseRequest": {
              "fields": {
                "name": {
                  "type": "string",
                  "id": 1
                },
                "fencingToken": {
                  "type": "int64",
                  "id": 2
                },
                "immediate": {
                  "type": "bool",
                  "id": 3
                },
                "reason": {
                  "type": "string",
                  "id": 4
                }
              }
            },
            "ForceReleaseResponse": {
              "fields": {
                "released": {
                  "type": "bool",
                  "id": 1
                },
                "remainingMs": {
                  "type": "uint32",
                  "id": 2
                },
                "longRemainingMs": {
                  "type": "uint64",
                  "id": 3
                }
              }
            },
            "LockInfo": {
              "fields": {
                "name": {
                  "type": "string",
                  "id": 1
                },
                "holders": {
                  "rule": "repeated",
                  "type": "Holder",
                  "id": 2
                },
                "waiters": {
                  "type": "uint32",
                  "id": 3
                },
                "oldestWaitMs": {
                  "type": "uint32",
                  "id": 4
                },
                "holderCount": {
                  "type": "uint32",
                  "id": 5
                },
                "queue": {
                  "rule": "repeated",
                  "type": "Waiter",
                  "id": 6
                }
              }
            },
            "Waiter": {
              "fields": {
                "owner": {
                  "type": "string",
                  "id": 1
                },
                "mode": {
                  "type": "Mode",
                  "id": 2
                },
                "waitedMs": {
                  "type": "uint32",
                  "id": 3
                }
              }
            },
            "Holder": {
              "fields": {
                "owner": {
                  "type": "string",
                  "id": 1
                },
                "mode": {
                  "type": "Mode",
                  "id": 2
                },
                "fencingToken": {
                  "type": "int64",
                  "id": 3
                },
                "heldMs": {
                  "type": "uint64",
                  "id": 4
                },
                "remainingMs": {
                  "type": "uint32",
                  "id": 5
                },
                "maxHolders": {
                  "type": "uint32",
                  "id": 6
                },
                "ending": {
                  "type": "bool",
                  "id": 7
                },
                "longRemainingMs": {
                  "type": "uint64",
                  "id": 8
                }
              }
            },
            "SessionRequest": {
              "fields": {
                "operations": {
                  "rule": "repeated",
                  "type": "Operation",
                  "id": 1
                }
              }
            },
            "Operation": {
              "oneofs": {
                "request": {
                  "oneof": [
                    "acquire",
                    "renew",
                    "release",
                    "inspect",
                    "listLocks",
                    "forceRelease",
                    "cancel",
                    "ping",
                    "watch",
                    "top"
                  ]
                }
              },
              "fields": {
                "id": {
                  "type": "uint32",
                  "id": 1
                },
                "timeoutMs": {
                  "type": "uint32",
                  "id": 2
                },
                "acquire": {
                  "type": "AcquireRequest",
                  "id": 3
                },
                "renew": {
                  "type": "RenewRequest",
                  "id": 4
                },
                "release": {
                  "type": "ReleaseRequest",
                  "id": 5
                },
                "inspect": {
                  "type": "InspectRequest",
                  "id": 6
                },
                "listLocks": {
                  "type": "ListLocksRequest",
                  "id": 7
                },
                "forceRelease": {
                  "type": "ForceReleaseRequest",
                  "id": 8
                },
                "cancel": {
                  "type": "Cancel",
                  "id": 9
                },
                "ping": {
                  "type": "Ping",
                  "id": 10
                },
                "watch": {
                  "type": "WatchRequest",
                  "id": 11
                },
                "top": {
                  "type": "TopRequest",
                  "id": 12
                }
              }
            },
            "Cancel": {
              "fields": {}
            },
            "Ping": {
              "fields": {}
            },
            "SessionResponse": {
              "fields": {
                "answers": {
                  "rule": "repeated",
                  "type": "Answer",
                  "id": 1
                }
              }
            },
            "Answer": {
              "oneofs": {
                "response": {
                  "oneof": [
                    "acquire",
                    "renew",
                    "release",
                    "inspect",
                    "listLocks",
                    "forceRelease",
                    "watch",
                    "top"
                  ]
                }
              },
              "fields": {
                "id": {
                  "type": "uint32",
                  "id": 1
                },
                "code": {
                  "type": "uint32",
                  "id": 2
                },
                "message": {
                  "type": "string",
                  "id": 3
                },
                "acquire": {
                  "type": "AcquireResponse",
                  "id": 4
                },
                "renew": {
                  "type": "RenewResponse",
                  "id": 5
                },
                "release": {
                  "type": "ReleaseResponse",
                  "id": 6
                },
                "inspect": {
                  "type": "InspectResponse",
                  "id": 7
                },
                "listLocks": {
                  "type": "ListLocksResponse",
                  "id": 8
                },
                "forceRelease": {
                  "type": "ForceReleaseResponse",
                  "id": 9
                },
                "watch": {
                  "type": "WatchResponse",
                  "id": 10
                },
                "top": {
                  "type": "TopResponse",
                  "id": 11
                }
              }
            }
          }
        }
      }
    }
  }
};
