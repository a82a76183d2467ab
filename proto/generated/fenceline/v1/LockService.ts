// Original file: proto/fenceline/v1/lock_service.proto

import type * as grpc from '@grpc/grpc-js'
import type { MethodDefinition } from '@grpc/proto-loader'
import type { AcquireRequest as _fenceline_v1_AcquireRequest, AcquireRequest__Output as _fenceline_v1_AcquireRequest__Output } from '../../fenceline/v1/AcquireRequest.js';
import type { AcquireResponse as _fenceline_v1_AcquireResponse, AcquireResponse__Output as _fenceline_v1_AcquireResponse__Output } from '../../fenceline/v1/AcquireResponse.js';
import type { ForceReleaseRequest as _fenceline_v1_ForceReleaseRequest, ForceReleaseRequest__Output as _fenceline_v1_ForceReleaseRequest__Output } from '../../fenceline/v1/ForceReleaseRequest.js';
import type { ForceReleaseResponse as _fenceline_v1_ForceReleaseResponse, ForceReleaseResponse__Output as _fenceline_v1_ForceReleaseResponse__Output } from '../../fenceline/v1/ForceReleaseResponse.js';
import type { HoldRequest as _fenceline_v1_HoldRequest, HoldRequest__Output as _fenceline_v1_HoldRequest__Output } from '../../fenceline/v1/HoldRequest.js';
import type { HoldResponse as _fenceline_v1_HoldResponse, HoldResponse__Output as _fenceline_v1_HoldResponse__Output } from '../../fenceline/v1/HoldResponse.js';
import type { InspectRequest as _fenceline_v1_InspectRequest, InspectRequest__Output as _fenceline_v1_InspectRequest__Output } from '../../fenceline/v1/InspectRequest.js';
import type { InspectResponse as _fenceline_v1_InspectResponse, InspectResponse__Output as _fenceline_v1_InspectResponse__Output } from '../../fenceline/v1/InspectResponse.js';
import type { ListLocksRequest as _fenceline_v1_ListLocksRequest, ListLocksRequest__Output as _fenceline_v1_ListLocksRequest__Output } from '../../fenceline/v1/ListLocksRequest.js';
import type { ListLocksResponse as _fenceline_v1_ListLocksResponse, ListLocksResponse__Output as _fenceline_v1_ListLocksResponse__Output } from '../../fenceline/v1/ListLocksResponse.js';
import type { ReleaseRequest as _fenceline_v1_ReleaseRequest, ReleaseRequest__Output as _fenceline_v1_ReleaseRequest__Output } from '../../fenceline/v1/ReleaseRequest.js';
import type { ReleaseResponse as _fenceline_v1_ReleaseResponse, ReleaseResponse__Output as _fenceline_v1_ReleaseResponse__Output } from '../../fenceline/v1/ReleaseResponse.js';
import type { RenewRequest as _fenceline_v1_RenewRequest, RenewRequest__Output as _fenceline_v1_RenewRequest__Output } from '../../fenceline/v1/RenewRequest.js';
import type { RenewResponse as _fenceline_v1_RenewResponse, RenewResponse__Output as _fenceline_v1_RenewResponse__Output } from '../../fenceline/v1/RenewResponse.js';
import type { SessionRequest as _fenceline_v1_SessionRequest, SessionRequest__Output as _fenceline_v1_SessionRequest__Output } from '../../fenceline/v1/SessionRequest.js';
import type { SessionResponse as _fenceline_v1_SessionResponse, SessionResponse__Output as _fenceline_v1_SessionResponse__Output } from '../../fenceline/v1/SessionResponse.js';
import type { TopRequest as _fenceline_v1_TopRequest, TopRequest__Output as _fenceline_v1_TopRequest__Output } from '../../fenceline/v1/TopRequest.js';
import type { TopResponse as _fenceline_v1_TopResponse, TopResponse__Output as _fenceline_v1_TopResponse__Output } from '../../fenceline/v1/TopResponse.js';
import type { WatchRequest as _fenceline_v1_WatchRequest, WatchRequest__Output as _fenceline_v1_WatchRequest__Output } from '../../fenceline/v1/WatchRequest.js';
import type { WatchResponse as _fenceline_v1_WatchResponse, WatchResponse__Output as _fenceline_v1_WatchResponse__Output } from '../../fenceline/v1/WatchResponse.js';

export interface LockServiceClient extends grpc.Client {
  Acquire(argument: _fenceline_v1_AcquireRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_AcquireResponse__Output>): grpc.ClientUnaryCall;
  Acquire(argument: _fenceline_v1_AcquireRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_AcquireResponse__Output>): grpc.ClientUnaryCall;
  Acquire(argument: _fenceline_v1_AcquireRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_AcquireResponse__Output>): grpc.ClientUnaryCall;
  Acquire(argument: _fenceline_v1_AcquireRequest, callback: grpc.requestCallback<_fenceline_v1_AcquireResponse__Output>): grpc.ClientUnaryCall;
  acquire(argument: _fenceline_v1_AcquireRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_AcquireResponse__Output>): grpc.ClientUnaryCall;
  acquire(argument: _fenceline_v1_AcquireRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_AcquireResponse__Output>): grpc.ClientUnaryCall;
  acquire(argument: _fenceline_v1_AcquireRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_AcquireResponse__Output>): grpc.ClientUnaryCall;
  acquire(argument: _fenceline_v1_AcquireRequest, callback: grpc.requestCallback<_fenceline_v1_AcquireResponse__Output>): grpc.ClientUnaryCall;
  
  ForceRelease(argument: _fenceline_v1_ForceReleaseRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ForceReleaseResponse__Output>): grpc.ClientUnaryCall;
  ForceRelease(argument: _fenceline_v1_ForceReleaseRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_ForceReleaseResponse__Output>): grpc.ClientUnaryCall;
  ForceRelease(argument: _fenceline_v1_ForceReleaseRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ForceReleaseResponse__Output>): grpc.ClientUnaryCall;
  ForceRelease(argument: _fenceline_v1_ForceReleaseRequest, callback: grpc.requestCallback<_fenceline_v1_ForceReleaseResponse__Output>): grpc.ClientUnaryCall;
  forceRelease(argument: _fenceline_v1_ForceReleaseRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ForceReleaseResponse__Output>): grpc.ClientUnaryCall;
  forceRelease(argument: _fenceline_v1_ForceReleaseRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_ForceReleaseResponse__Output>): grpc.ClientUnaryCall;
  forceRelease(argument: _fenceline_v1_ForceReleaseRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ForceReleaseResponse__Output>): grpc.ClientUnaryCall;
  forceRelease(argument: _fenceline_v1_ForceReleaseRequest, callback: grpc.requestCallback<_fenceline_v1_ForceReleaseResponse__Output>): grpc.ClientUnaryCall;
  
  Hold(argument: _fenceline_v1_HoldRequest, metadata: grpc.Metadata, options?: grpc.CallOptions): grpc.ClientReadableStream<_fenceline_v1_HoldResponse__Output>;
  Hold(argument: _fenceline_v1_HoldRequest, options?: grpc.CallOptions): grpc.ClientReadableStream<_fenceline_v1_HoldResponse__Output>;
  hold(argument: _fenceline_v1_HoldRequest, metadata: grpc.Metadata, options?: grpc.CallOptions): grpc.ClientReadableStream<_fenceline_v1_HoldResponse__Output>;
  hold(argument: _fenceline_v1_HoldRequest, options?: grpc.CallOptions): grpc.ClientReadableStream<_fenceline_v1_HoldResponse__Output>;
  
  Inspect(argument: _fenceline_v1_InspectRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_InspectResponse__Output>): grpc.ClientUnaryCall;
  Inspect(argument: _fenceline_v1_InspectRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_InspectResponse__Output>): grpc.ClientUnaryCall;
  Inspect(argument: _fenceline_v1_InspectRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_InspectResponse__Output>): grpc.ClientUnaryCall;
  Inspect(argument: _fenceline_v1_InspectRequest, callback: grpc.requestCallback<_fenceline_v1_InspectResponse__Output>): grpc.ClientUnaryCall;
  inspect(argument: _fenceline_v1_InspectRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_InspectResponse__Output>): grpc.ClientUnaryCall;
  inspect(argument: _fenceline_v1_InspectRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_InspectResponse__Output>): grpc.ClientUnaryCall;
  inspect(argument: _fenceline_v1_InspectRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_InspectResponse__Output>): grpc.ClientUnaryCall;
  inspect(argument: _fenceline_v1_InspectRequest, callback: grpc.requestCallback<_fenceline_v1_InspectResponse__Output>): grpc.ClientUnaryCall;
  
  ListLocks(argument: _fenceline_v1_ListLocksRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ListLocksResponse__Output>): grpc.ClientUnaryCall;
  ListLocks(argument: _fenceline_v1_ListLocksRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_ListLocksResponse__Output>): grpc.ClientUnaryCall;
  ListLocks(argument: _fenceline_v1_ListLocksRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ListLocksResponse__Output>): grpc.ClientUnaryCall;
  ListLocks(argument: _fenceline_v1_ListLocksRequest, callback: grpc.requestCallback<_fenceline_v1_ListLocksResponse__Output>): grpc.ClientUnaryCall;
  listLocks(argument: _fenceline_v1_ListLocksRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ListLocksResponse__Output>): grpc.ClientUnaryCall;
  listLocks(argument: _fenceline_v1_ListLocksRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_ListLocksResponse__Output>): grpc.ClientUnaryCall;
  listLocks(argument: _fenceline_v1_ListLocksRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ListLocksResponse__Output>): grpc.ClientUnaryCall;
  listLocks(argument: _fenceline_v1_ListLocksRequest, callback: grpc.requestCallback<_fenceline_v1_ListLocksResponse__Output>): grpc.ClientUnaryCall;
  
  Release(argument: _fenceline_v1_ReleaseRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ReleaseResponse__Output>): grpc.ClientUnaryCall;
  Release(argument: _fenceline_v1_ReleaseRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_ReleaseResponse__Output>): grpc.ClientUnaryCall;
  Release(argument: _fenceline_v1_ReleaseRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ReleaseResponse__Output>): grpc.ClientUnaryCall;
  Release(argument: _fenceline_v1_ReleaseRequest, callback: grpc.requestCallback<_fenceline_v1_ReleaseResponse__Output>): grpc.ClientUnaryCall;
  release(argument: _fenceline_v1_ReleaseRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ReleaseResponse__Output>): grpc.ClientUnaryCall;
  release(argument: _fenceline_v1_ReleaseRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_ReleaseResponse__Output>): grpc.ClientUnaryCall;
  release(argument: _fenceline_v1_ReleaseRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_ReleaseResponse__Output>): grpc.ClientUnaryCall;
  release(argument: _fenceline_v1_ReleaseRequest, callback: grpc.requestCallback<_fenceline_v1_ReleaseResponse__Output>): grpc.ClientUnaryCall;
  
  Renew(argument: _fenceline_v1_RenewRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_RenewResponse__Output>): grpc.ClientUnaryCall;
  Renew(argument: _fenceline_v1_RenewRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_RenewResponse__Output>): grpc.ClientUnaryCall;
  Renew(argument: _fenceline_v1_RenewRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_RenewResponse__Output>): grpc.ClientUnaryCall;
  Renew(argument: _fenceline_v1_RenewRequest, callback: grpc.requestCallback<_fenceline_v1_RenewResponse__Output>): grpc.ClientUnaryCall;
  renew(argument: _fenceline_v1_RenewRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_RenewResponse__Output>): grpc.ClientUnaryCall;
  renew(argument: _fenceline_v1_RenewRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_RenewResponse__Output>): grpc.ClientUnaryCall;
  renew(argument: _fenceline_v1_RenewRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_RenewResponse__Output>): grpc.ClientUnaryCall;
  renew(argument: _fenceline_v1_RenewRequest, callback: grpc.requestCallback<_fenceline_v1_RenewResponse__Output>): grpc.ClientUnaryCall;
  
  Session(metadata: grpc.Metadata, options?: grpc.CallOptions): grpc.ClientDuplexStream<_fenceline_v1_SessionRequest, _fenceline_v1_SessionResponse__Output>;
  Session(options?: grpc.CallOptions): grpc.ClientDuplexStream<_fenceline_v1_SessionRequest, _fenceline_v1_SessionResponse__Output>;
  session(metadata: grpc.Metadata, options?: grpc.CallOptions): grpc.ClientDuplexStream<_fenceline_v1_SessionRequest, _fenceline_v1_SessionResponse__Output>;
  session(options?: grpc.CallOptions): grpc.ClientDuplexStream<_fenceline_v1_SessionRequest, _fenceline_v1_SessionResponse__Output>;
  
  Top(argument: _fenceline_v1_TopRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_TopResponse__Output>): grpc.ClientUnaryCall;
  Top(argument: _fenceline_v1_TopRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_TopResponse__Output>): grpc.ClientUnaryCall;
  Top(argument: _fenceline_v1_TopRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_TopResponse__Output>): grpc.ClientUnaryCall;
  Top(argument: _fenceline_v1_TopRequest, callback: grpc.requestCallback<_fenceline_v1_TopResponse__Output>): grpc.ClientUnaryCall;
  top(argument: _fenceline_v1_TopRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_TopResponse__Output>): grpc.ClientUnaryCall;
  top(argument: _fenceline_v1_TopRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_TopResponse__Output>): grpc.ClientUnaryCall;
  top(argument: _fenceline_v1_TopRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_TopResponse__Output>): grpc.ClientUnaryCall;
  top(argument: _fenceline_v1_TopRequest, callback: grpc.requestCallback<_fenceline_v1_TopResponse__Output>): grpc.ClientUnaryCall;
  
  Watch(argument: _fenceline_v1_WatchRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_WatchResponse__Output>): grpc.ClientUnaryCall;
  Watch(argument: _fenceline_v1_WatchRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_WatchResponse__Output>): grpc.ClientUnaryCall;
  Watch(argument: _fenceline_v1_WatchRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_WatchResponse__Output>): grpc.ClientUnaryCall;
  Watch(argument: _fenceline_v1_WatchRequest, callback: grpc.requestCallback<_fenceline_v1_WatchResponse__Output>): grpc.ClientUnaryCall;
  watch(argument: _fenceline_v1_WatchRequest, metadata: grpc.Metadata, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_WatchResponse__Output>): grpc.ClientUnaryCall;
  watch(argument: _fenceline_v1_WatchRequest, metadata: grpc.Metadata, callback: grpc.requestCallback<_fenceline_v1_WatchResponse__Output>): grpc.ClientUnaryCall;
  watch(argument: _fenceline_v1_WatchRequest, options: grpc.CallOptions, callback: grpc.requestCallback<_fenceline_v1_WatchResponse__Output>): grpc.ClientUnaryCall;
  watch(argument: _fenceline_v1_WatchRequest, callback: grpc.requestCallback<_fenceline_v1_WatchResponse__Output>): grpc.ClientUnaryCall;
  
}

export interface LockServiceHandlers extends grpc.UntypedServiceImplementation {
  Acquire: grpc.handleUnaryCall<_fenceline_v1_AcquireRequest__Output, _fenceline_v1_AcquireResponse>;
  
  ForceRelease: grpc.handleUnaryCall<_fenceline_v1_ForceReleaseRequest__Output, _fenceline_v1_ForceReleaseResponse>;
  
  Hold: grpc.handleServerStreamingCall<_fenceline_v1_HoldRequest__Output, _fenceline_v1_HoldResponse>;
  
  Inspect: grpc.handleUnaryCall<_fenceline_v1_InspectRequest__Output, _fenceline_v1_InspectResponse>;
  
  ListLocks: grpc.handleUnaryCall<_fenceline_v1_ListLocksRequest__Output, _fenceline_v1_ListLocksResponse>;
  
  Release: grpc.handleUnaryCall<_fenceline_v1_ReleaseRequest__Output, _fenceline_v1_ReleaseResponse>;
  
  Renew: grpc.handleUnaryCall<_fenceline_v1_RenewRequest__Output, _fenceline_v1_RenewResponse>;
  
  Session: grpc.handleBidiStreamingCall<_fenceline_v1_SessionRequest__Output, _fenceline_v1_SessionResponse>;
  
  Top: grpc.handleUnaryCall<_fenceline_v1_TopRequest__Output, _fenceline_v1_TopResponse>;
  
  Watch: grpc.handleUnaryCall<_fenceline_v1_WatchRequest__Output, _fenceline_v1_WatchResponse>;
  
}

export interface LockServiceDefinition extends grpc.ServiceDefinition {
  Acquire: MethodDefinition<_fenceline_v1_AcquireRequest, _fenceline_v1_AcquireResponse, _fenceline_v1_AcquireRequest__Output, _fenceline_v1_AcquireResponse__Output>
  ForceRelease: MethodDefinition<_fenceline_v1_ForceReleaseRequest, _fenceline_v1_ForceReleaseResponse, _fenceline_v1_ForceReleaseRequest__Output, _fenceline_v1_ForceReleaseResponse__Output>
  Hold: MethodDefinition<_fenceline_v1_HoldRequest, _fenceline_v1_HoldResponse, _fenceline_v1_HoldRequest__Output, _fenceline_v1_HoldResponse__Output>
  Inspect: MethodDefinition<_fenceline_v1_InspectRequest, _fenceline_v1_InspectResponse, _fenceline_v1_InspectRequest__Output, _fenceline_v1_InspectResponse__Output>
  ListLocks: MethodDefinition<_fenceline_v1_ListLocksRequest, _fenceline_v1_ListLocksResponse, _fenceline_v1_ListLocksRequest__Output, _fenceline_v1_ListLocksResponse__Output>
  Release: MethodDefinition<_fenceline_v1_ReleaseRequest, _fenceline_v1_ReleaseResponse, _fenceline_v1_ReleaseRequest__Output, _fenceline_v1_ReleaseResponse__Output>
  Renew: MethodDefinition<_fenceline_v1_RenewRequest, _fenceline_v1_RenewResponse, _fenceline_v1_RenewRequest__Output, _fenceline_v1_RenewResponse__Output>
  Session: MethodDefinition<_fenceline_v1_SessionRequest, _fenceline_v1_SessionResponse, _fenceline_v1_SessionRequest__Output, _fenceline_v1_SessionResponse__Output>
  Top: MethodDefinition<_fenceline_v1_TopRequest, _fenceline_v1_TopResponse, _fenceline_v1_TopRequest__Output, _fenceline_v1_TopResponse__Output>
  Watch: MethodDefinition<_fenceline_v1_WatchRequest, _fenceline_v1_WatchResponse, _fenceline_v1_WatchRequest__Output, _fenceline_v1_WatchResponse__Output>
}
