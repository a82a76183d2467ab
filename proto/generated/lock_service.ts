import type * as grpc from '@grpc/grpc-js';
import type { EnumTypeDefinition, MessageTypeDefinition } from '@grpc/proto-loader';

import type { AcquireRequest as _fenceline_v1_AcquireRequest, AcquireRequest__Output as _fenceline_v1_AcquireRequest__Output } from './fenceline/v1/AcquireRequest.js';
import type { AcquireResponse as _fenceline_v1_AcquireResponse, AcquireResponse__Output as _fenceline_v1_AcquireResponse__Output } from './fenceline/v1/AcquireResponse.js';
import type { Answer as _fenceline_v1_Answer, Answer__Output as _fenceline_v1_Answer__Output } from './fenceline/v1/Answer.js';
import type { Cancel as _fenceline_v1_Cancel, Cancel__Output as _fenceline_v1_Cancel__Output } from './fenceline/v1/Cancel.js';
import type { ForceReleaseRequest as _fenceline_v1_ForceReleaseRequest, ForceReleaseRequest__Output as _fenceline_v1_ForceReleaseRequest__Output } from './fenceline/v1/ForceReleaseRequest.js';
import type { ForceReleaseResponse as _fenceline_v1_ForceReleaseResponse, ForceReleaseResponse__Output as _fenceline_v1_ForceReleaseResponse__Output } from './fenceline/v1/ForceReleaseResponse.js';
import type { HoldRequest as _fenceline_v1_HoldRequest, HoldRequest__Output as _fenceline_v1_HoldRequest__Output } from './fenceline/v1/HoldRequest.js';
import type { HoldResponse as _fenceline_v1_HoldResponse, HoldResponse__Output as _fenceline_v1_HoldResponse__Output } from './fenceline/v1/HoldResponse.js';
import type { Holder as _fenceline_v1_Holder, Holder__Output as _fenceline_v1_Holder__Output } from './fenceline/v1/Holder.js';
import type { InspectRequest as _fenceline_v1_InspectRequest, InspectRequest__Output as _fenceline_v1_InspectRequest__Output } from './fenceline/v1/InspectRequest.js';
import type { InspectResponse as _fenceline_v1_InspectResponse, InspectResponse__Output as _fenceline_v1_InspectResponse__Output } from './fenceline/v1/InspectResponse.js';
import type { ListLocksRequest as _fenceline_v1_ListLocksRequest, ListLocksRequest__Output as _fenceline_v1_ListLocksRequest__Output } from './fenceline/v1/ListLocksRequest.js';
import type { ListLocksResponse as _fenceline_v1_ListLocksResponse, ListLocksResponse__Output as _fenceline_v1_ListLocksResponse__Output } from './fenceline/v1/ListLocksResponse.js';
import type { LockActivity as _fenceline_v1_LockActivity, LockActivity__Output as _fenceline_v1_LockActivity__Output } from './fenceline/v1/LockActivity.js';
import type { LockInfo as _fenceline_v1_LockInfo, LockInfo__Output as _fenceline_v1_LockInfo__Output } from './fenceline/v1/LockInfo.js';
import type { LockServiceClient as _fenceline_v1_LockServiceClient, LockServiceDefinition as _fenceline_v1_LockServiceDefinition } from './fenceline/v1/LockService.js';
import type { Operation as _fenceline_v1_Operation, Operation__Output as _fenceline_v1_Operation__Output } from './fenceline/v1/Operation.js';
import type { Ping as _fenceline_v1_Ping, Ping__Output as _fenceline_v1_Ping__Output } from './fenceline/v1/Ping.js';
import type { ReleaseRequest as _fenceline_v1_ReleaseRequest, ReleaseRequest__Output as _fenceline_v1_ReleaseRequest__Output } from './fenceline/v1/ReleaseRequest.js';
import type { ReleaseResponse as _fenceline_v1_ReleaseResponse, ReleaseResponse__Output as _fenceline_v1_ReleaseResponse__Output } from './fenceline/v1/ReleaseResponse.js';
import type { RenewRequest as _fenceline_v1_RenewRequest, RenewRequest__Output as _fenceline_v1_RenewRequest__Output } from './fenceline/v1/RenewRequest.js';
import type { RenewResponse as _fenceline_v1_RenewResponse, RenewResponse__Output as _fenceline_v1_RenewResponse__Output } from './fenceline/v1/RenewResponse.js';
import type { SessionRequest as _fenceline_v1_SessionRequest, SessionRequest__Output as _fenceline_v1_SessionRequest__Output } from './fenceline/v1/SessionRequest.js';
import type { SessionResponse as _fenceline_v1_SessionResponse, SessionResponse__Output as _fenceline_v1_SessionResponse__Output } from './fenceline/v1/SessionResponse.js';
import type { TopRequest as _fenceline_v1_TopRequest, TopRequest__Output as _fenceline_v1_TopRequest__Output } from './fenceline/v1/TopRequest.js';
import type { TopResponse as _fenceline_v1_TopResponse, TopResponse__Output as _fenceline_v1_TopResponse__Output } from './fenceline/v1/TopResponse.js';
import type { Waiter as _fenceline_v1_Waiter, Waiter__Output as _fenceline_v1_Waiter__Output } from './fenceline/v1/Waiter.js';
import type { WatchRequest as _fenceline_v1_WatchRequest, WatchRequest__Output as _fenceline_v1_WatchRequest__Output } from './fenceline/v1/WatchRequest.js';
import type { WatchResponse as _fenceline_v1_WatchResponse, WatchResponse__Output as _fenceline_v1_WatchResponse__Output } from './fenceline/v1/WatchResponse.js';

type SubtypeConstructor<Constructor extends new (...args: any) => any, Subtype> = {
  new(...args: ConstructorParameters<Constructor>): Subtype;
};

export interface ProtoGrpcType {
  fenceline: {
    v1: {
      AcquireRequest: MessageTypeDefinition<_fenceline_v1_AcquireRequest, _fenceline_v1_AcquireRequest__Output>
      AcquireResponse: MessageTypeDefinition<_fenceline_v1_AcquireResponse, _fenceline_v1_AcquireResponse__Output>
      Answer: MessageTypeDefinition<_fenceline_v1_Answer, _fenceline_v1_Answer__Output>
      Cancel: MessageTypeDefinition<_fenceline_v1_Cancel, _fenceline_v1_Cancel__Output>
      ForceReleaseRequest: MessageTypeDefinition<_fenceline_v1_ForceReleaseRequest, _fenceline_v1_ForceReleaseRequest__Output>
      ForceReleaseResponse: MessageTypeDefinition<_fenceline_v1_ForceReleaseResponse, _fenceline_v1_ForceReleaseResponse__Output>
      HoldRequest: MessageTypeDefinition<_fenceline_v1_HoldRequest, _fenceline_v1_HoldRequest__Output>
      HoldResponse: MessageTypeDefinition<_fenceline_v1_HoldResponse, _fenceline_v1_HoldResponse__Output>
      Holder: MessageTypeDefinition<_fenceline_v1_Holder, _fenceline_v1_Holder__Output>
      InspectRequest: MessageTypeDefinition<_fenceline_v1_InspectRequest, _fenceline_v1_InspectRequest__Output>
      InspectResponse: MessageTypeDefinition<_fenceline_v1_InspectResponse, _fenceline_v1_InspectResponse__Output>
      ListLocksRequest: MessageTypeDefinition<_fenceline_v1_ListLocksRequest, _fenceline_v1_ListLocksRequest__Output>
      ListLocksResponse: MessageTypeDefinition<_fenceline_v1_ListLocksResponse, _fenceline_v1_ListLocksResponse__Output>
      LockActivity: MessageTypeDefinition<_fenceline_v1_LockActivity, _fenceline_v1_LockActivity__Output>
      LockInfo: MessageTypeDefinition<_fenceline_v1_LockInfo, _fenceline_v1_LockInfo__Output>
      LockService: SubtypeConstructor<typeof grpc.Client, _fenceline_v1_LockServiceClient> & { service: _fenceline_v1_LockServiceDefinition }
      Mode: EnumTypeDefinition
      Operation: MessageTypeDefinition<_fenceline_v1_Operation, _fenceline_v1_Operation__Output>
      Ping: MessageTypeDefinition<_fenceline_v1_Ping, _fenceline_v1_Ping__Output>
      ReleaseRequest: MessageTypeDefinition<_fenceline_v1_ReleaseRequest, _fenceline_v1_ReleaseRequest__Output>
      ReleaseResponse: MessageTypeDefinition<_fenceline_v1_ReleaseResponse, _fenceline_v1_ReleaseResponse__Output>
      RenewRequest: MessageTypeDefinition<_fenceline_v1_RenewRequest, _fenceline_v1_RenewRequest__Output>
      RenewResponse: MessageTypeDefinition<_fenceline_v1_RenewResponse, _fenceline_v1_RenewResponse__Output>
      SessionRequest: MessageTypeDefinition<_fenceline_v1_SessionRequest, _fenceline_v1_SessionRequest__Output>
      SessionResponse: MessageTypeDefinition<_fenceline_v1_SessionResponse, _fenceline_v1_SessionResponse__Output>
      TopRequest: MessageTypeDefinition<_fenceline_v1_TopRequest, _fenceline_v1_TopRequest__Output>
      TopResponse: MessageTypeDefinition<_fenceline_v1_TopResponse, _fenceline_v1_TopResponse__Output>
      Waiter: MessageTypeDefinition<_fenceline_v1_Waiter, _fenceline_v1_Waiter__Output>
      WatchRequest: MessageTypeDefinition<_fenceline_v1_WatchRequest, _fenceline_v1_WatchRequest__Output>
      WatchResponse: MessageTypeDefinition<_fenceline_v1_WatchResponse, _fenceline_v1_WatchResponse__Output>
    }
  }
}

